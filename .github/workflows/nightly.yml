name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  prebuilt:
    uses: ./.github/workflows/matrix.yml
    with:
      depth: prebuilt
      tfpatch-repository: ${{ github.repository }}
      tfpatch-ref: ${{ github.sha }}
    secrets:
      remote-cache: ${{ secrets.TFPATCH_REMOTE_CACHE }}
      remote-header: ${{ secrets.TFPATCH_REMOTE_HEADER }}

  # A failure here means that the next release will need a change to the sets.
  early-warning:
    uses: ./.github/workflows/matrix.yml
    with:
      depth: check
      revisions: '["master"]'
      tfpatch-repository: ${{ github.repository }}
      tfpatch-ref: ${{ github.sha }}
