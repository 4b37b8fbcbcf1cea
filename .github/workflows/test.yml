# Runs the tests and the demo on macOS, which `.ci/run` cannot.
name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup default 1.95
      # With tmux installed, the demo's agents are shown in it.
      - run: brew install tmux
      - run: cargo test --locked --no-fail-fast
      - run: cargo run --locked --package loomyard -- demo
        if: ${{ !cancelled() }}
