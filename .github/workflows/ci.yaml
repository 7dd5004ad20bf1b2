name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.30", "1.34"]
    container:
      # The tests unpack Debian's Prometheus, and one of them listens on IPv6.
      image: rust:1.95-bookworm
      options: --init --sysctl net.ipv6.conf.all.disable_ipv6=0
    env:
      KUBERNETES_VERSION: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: apt-get update && apt-get install --yes --no-install-recommends python3-pip
      - run: rustup component add clippy rustfmt
      - run: .ci/run
