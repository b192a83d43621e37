# Copy this to .github/workflows/policy.yml. Put the repository that you get policyc from in place of OWNER/policyc.
name: Policy

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  policy:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v4
      - id: policyc
        uses: OWNER/policyc/integrations/github@main
        with:
          # Only the run that adding the label starts accepts, so a later push needs the label anew.
          accept-widening: ${{ github.event.action == 'labeled' && github.event.label.name == 'widens-policy' }}
      # This step needs code scanning to be enabled for the repository.
      - if: ${{ !cancelled() && steps.policyc.outputs.sarif-file != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.policyc.outputs.sarif-file }}
          category: policyc
