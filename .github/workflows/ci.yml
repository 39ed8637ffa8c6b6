name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # A test compiles the last release, which it takes from the history.
          fetch-depth: 0
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/keelson
          key: ci-${{ hashFiles('scripts/setup.sh') }}-${{ github.sha }}
          restore-keys: ci-${{ hashFiles('scripts/setup.sh') }}-
      # Ubuntu keeps user namespaces, which `make e2e` needs, from users other than root.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
        env:
          # A hosted runner has no conformance data, so those tests skip and are listed.
          KEELSON_CONFORMANCE: ""
