# Finds out within a day when a runner release changes what runner-init relies on.
# It passes actionlint, and has not been run on GitHub.
name: Conformance

on:
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  latest-runner:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - name: Unpack the latest runner release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mkdir "$RUNNER_TEMP/runner"
          cd "$RUNNER_TEMP/runner"
          version=$(gh release view --repo actions/runner --json tagName --jq '.tagName | ltrimstr("v")')
          gh release download "v$version" --repo actions/runner --pattern "actions-runner-linux-x64-$version.tar.gz" --output - | tar -xz
          echo "## Runner $version" >>"$GITHUB_STEP_SUMMARY"
        shell: bash
      - name: Compare with run.sh, and stop at random moments
        # Root is for the PID namespace that stands for a container.
        run: |
          sudo env "PATH=$PATH" make --keep-going conformance stops RUNNER_DIST="$RUNNER_TEMP/runner" | tee "$RUNNER_TEMP/output"
        shell: bash
      - name: Show the table
        if: ${{ !cancelled() }}
        run: grep -E '^(\||$|[0-9]+ stops )' "$RUNNER_TEMP/output" >>"$GITHUB_STEP_SUMMARY"
