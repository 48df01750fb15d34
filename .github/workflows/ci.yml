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
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2 # .ci/run installs actionlint with it
      - name: Build, test and lint
        run: .ci/run
        env:
          CXX: g++-12 # the compiler on which the kernels are known to build without warnings
          JUDDER_CUDA: "OFF" # the runner has no nvcc; the CUDA kernels run on the host shim
          JUDDER_DATA: "" # skips the tests on real recordings
