name: CI
# Not on pull requests: the job runs as root on a machine of ours.
on:
  push:
    branches: ["**"]
permissions: {contents: read}
jobs:
  ci:
    # `make e2e` needs root and cgroup v1, which GitHub's own runners lack.
    runs-on: [self-hosted, linux, x64]
    # A new runner without micromamba also compiles Kubernetes, Helm and the linters.
    timeout-minutes: 90
    steps:
    - uses: actions/checkout@v5
      with: {fetch-depth: 0}
    - uses: actions/setup-go@v6
      with: {go-version-file: go.work}
    - uses: mamba-org/setup-micromamba@v2
    - run: .ci/run
