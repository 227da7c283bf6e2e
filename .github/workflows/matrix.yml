# One runner for each pin that the sets serve. Other repositories can call this too; see docs/ci.md.
name: matrix

on:
  workflow_call:
    inputs:
      depth:
        description: check, try, prebuilt or build
        type: string
        default: try
      sets:
        description: Names or paths, with spaces between. Default, all in ./patches
        type: string
        default: ""
      pins:
        description: A pins file. Default, tfpatch's own
        type: string
        default: ""
      revisions:
        description: A JSON list of branches, tags or commits to use in place of the pins
        type: string
        default: ""
      releases:
        description: A JSON list of pins. Default, all that the sets serve
        type: string
        default: ""
      options:
        description: More options for tfpatch matrix, with spaces between, such as --apart
        type: string
        default: ""
      runner:
        type: string
        default: ubuntu-24.04
      timeout-minutes:
        type: number
        default: 45
      tfpatch-repository:
        description: Where tfpatch is, as OWNER/NAME
        type: string
        required: true
      tfpatch-ref:
        type: string
        required: true
    secrets:
      remote-cache:
        required: false
      remote-executor:
        required: false
      remote-header:
        required: false

permissions:
  contents: read

env:
  SETS: ${{ inputs.sets }}
  TFPATCH_PINS: ${{ inputs.pins }}

jobs:
  list:
    runs-on: ubuntu-24.04
    outputs:
      names: ${{ steps.list.outputs.names }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ inputs.tfpatch-repository }}
          ref: ${{ inputs.tfpatch-ref }}
          path: .tfpatch-tool
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - id: list
        env:
          GIVEN: ${{ inputs.revisions || inputs.releases }}
        run: |
          # tfpatch would fall back on its bundled sets, and the job would pass for those.
          if [ -z "$SETS" ] && [ ! -d patches ]; then
            echo "::error::This repository has no folder patches/. Name its sets in the input 'sets'."
            exit 2
          fi
          read -ra sets <<<"$SETS"
          names=${GIVEN:-$(.tfpatch-tool/ci/pinned-tags "${sets[@]}")}
          echo "names=$names" >>"$GITHUB_OUTPUT"

  release:
    needs: list
    name: ${{ matrix.name }}
    runs-on: ${{ inputs.runner }}
    timeout-minutes: ${{ inputs.timeout-minutes }}
    strategy:
      fail-fast: false
      matrix:
        name: ${{ fromJSON(needs.list.outputs.names) }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ inputs.tfpatch-repository }}
          ref: ${{ inputs.tfpatch-ref }}
          path: .tfpatch-tool
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # A wheel installs as fast as it is restored, and 25 of them would overflow GitHub's cache.
      - if: ${{ !inputs.revisions }}
        uses: actions/cache@v4
        with:
          path: ~/.cache/tfpatch/releases/objects
          key: tfpatch-source-${{ matrix.name }}-${{ hashFiles(inputs.pins || '.tfpatch-tool/ci/pins.toml') }}
      - if: ${{ inputs.depth == 'prebuilt' }}
        uses: actions/cache@v4
        with:
          path: ~/.cache/tfpatch-bazel
          key: tfpatch-bazel-${{ matrix.name }}-${{ github.sha }}
          restore-keys: tfpatch-bazel-${{ matrix.name }}-
      - env:
          DEPTH: ${{ inputs.depth }}
          OPTION: ${{ inputs.revisions && '--rev' || '--release' }}
          NAME: ${{ matrix.name }}
          MORE_OPTIONS: ${{ inputs.options }}
          TFPATCH_REMOTE_CACHE: ${{ secrets.remote-cache }}
          TFPATCH_REMOTE_EXECUTOR: ${{ secrets.remote-executor }}
          TFPATCH_REMOTE_HEADER: ${{ secrets.remote-header }}
        run: |
          read -ra sets <<<"$SETS"
          read -ra more_options <<<"$MORE_OPTIONS"
          .tfpatch-tool/ci/matrix "${sets[@]}" "${more_options[@]}" --depth "$DEPTH" "$OPTION" "$NAME" --disk-cache ~/.cache/tfpatch-bazel
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: tfpatch-${{ inputs.depth }}-${{ inputs.revisions && 'revision' || 'pin' }}-${{ strategy.job-index }}
          path: reports
