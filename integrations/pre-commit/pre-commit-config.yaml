# Copy this to .pre-commit-config.yaml, and run `pre-commit install`. policyc must be on the PATH.
repos:
  - repo: https://git.example/policyc  # The repository that you get policyc from,
    rev: v0.1.0                        # and a tag or commit of it.
    hooks:
      - id: policyc-check
      - id: policyc-test
