name: push

on: [push, pull_request]

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  check-and-try:
    uses: ./.github/workflows/matrix.yml
    with:
      depth: try
      tfpatch-repository: ${{ github.repository }}
      tfpatch-ref: ${{ github.sha }}
