name: policyc
description: Lints the repository's policy, runs its tests, and fails a change that widens it.

inputs:
  policyc:
    description: The policyc executable. Without it, the action builds its own checkout.
    default: ''
  policy:
    description: The policy file, from the repository's root. Without it, policyc.toml or policyc.json.
    default: ''
  base:
    description: The branch, or full commit hash, to compare with. If it is empty, nothing is compared.
    default: ${{ github.base_ref || github.event.merge_group.base_sha }}
  accept-widening:
    description: With 'true', a wider policy is reported and does not fail.
    default: 'false'
  strict:
    description: With 'true', warnings fail too.
    default: 'false'

outputs:
  sarif-file:
    description: The findings of `policyc check`. Empty if there is no policy.
    value: ${{ steps.judge.outputs.sarif-file }}
  widened:
    description: "'true' or 'false'. Empty if nothing was compared."
    value: ${{ steps.judge.outputs.widened }}

# Expressions go only into `env`: in `run` they would become shell code.
runs:
  using: composite
  steps:
    - name: Build policyc
      id: build
      if: inputs.policyc == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH/../.."
        scripts/setup
        scripts/build policyc
        echo "policyc=$PWD/build/policyc" >>"$GITHUB_OUTPUT"
    - name: Check, test and compare the policy
      id: judge
      shell: bash
      env:
        INPUT_POLICYC: ${{ inputs.policyc || steps.build.outputs.policyc }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_ACCEPT_WIDENING: ${{ inputs.accept-widening }}
        INPUT_STRICT: ${{ inputs.strict }}
      run: bash "$GITHUB_ACTION_PATH/judge.sh"
