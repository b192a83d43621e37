# Both run on every commit, since a policy can extend any file, and deleting that file breaks it too.
- id: policyc-check
  name: policyc check
  description: Reports errors in the policy. Needs policyc on the PATH.
  entry: policyc check
  language: system
  pass_filenames: false
  always_run: true
- id: policyc-test
  name: policyc test
  description: Runs the policy's [[test]] expectations. Needs policyc on the PATH.
  entry: policyc test
  language: system
  pass_filenames: false
  always_run: true
