name: Test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  pair:
    name: torch ${{ matrix.torch }}, Python ${{ matrix.python }}, ${{ matrix.os || 'x86-64' }}
    runs-on: ${{ matrix.os || 'ubuntu-latest' }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          # Every pair of porter/releases.py, spread over the Python versions.
          - { torch: 2.7.1, python: "3.10" }
          - { torch: 2.8.0, python: "3.11" }
          - { torch: 2.9.0, python: "3.10" }
          - { torch: 2.9.1, python: "3.10" }
          - { torch: 2.10.0, python: "3.11" }
          - { torch: 2.11.0, python: "3.12" }
          - { torch: 2.12.0, python: "3.13" }
          - { torch: 2.13.0, python: "3.11" }
          - { torch: 2.14.0, python: "3.12" }
          - { torch: 2.15.0, python: "3.12" }
          # What Ascend's own CI runs on.
          - { torch: 2.7.1, python: "3.10", os: ubuntu-24.04-arm }
    env:
      TORCH: ${{ matrix.torch }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: make demo TORCH="$TORCH"
      - run: '".venvs/$TORCH/bin/porter" doctor'
      - run: make test TORCH="$TORCH"

  install:
    name: The README's install lines, with PyPI's torch
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install '.[pytest]' torch==2.7.1
      - run: pip install --no-deps torch_npu==2.7.1.post11
      - run: porter doctor
      - run: porter apply --all
      - run: porter test
