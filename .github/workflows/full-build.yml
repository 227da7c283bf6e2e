name: full build

on:
  workflow_dispatch:
    inputs:
      release:
        description: The pin to build, such as v2.16.1
        required: true

permissions:
  contents: read

jobs:
  # The runner needs bazelisk and a compiler that suits the release.
  build:
    uses: ./.github/workflows/matrix.yml
    with:
      depth: build
      releases: '[${{ toJSON(inputs.release) }}]'
      runner: self-hosted
      timeout-minutes: 1440
      tfpatch-repository: ${{ github.repository }}
      tfpatch-ref: ${{ github.sha }}
    secrets:
      remote-cache: ${{ secrets.TFPATCH_REMOTE_CACHE }}
      remote-executor: ${{ secrets.TFPATCH_REMOTE_EXECUTOR }}
      remote-header: ${{ secrets.TFPATCH_REMOTE_HEADER }}
