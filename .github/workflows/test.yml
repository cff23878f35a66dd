name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm # scripts/setup-wine.sh is written for Debian 12.
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The system tier imports real packages on a real CPU torch, which only PyTorch's index has.
      - run: pip download --no-deps --dest /tmp/wheels --index-url https://download.pytorch.org/whl/cpu torch==2.13.0
      - run: bash .ci/run
        env:
          PIP_FIND_LINKS: /tmp/wheels

  windows:
    runs-on: windows-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python scripts/run.py test
