# Written by `e2e-harness lanes generate`. Change the lanes and run that again.
name: E2E hosted

on:
  pull_request:
  merge_group:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      platform:
        description: The lane to run
        type: choice
        default: all
        options:
          - all
          - linux
          - windows
          - macos
      scenario:
        description: Run only scenarios with this name (a regular expression)
        type: string
        default: ""

permissions: {}

# Each workflow has its own group, so a job that waits for an offline runner holds up no other.
concurrency:
  group: lanes-hosted-${{ github.event_name == 'workflow_dispatch' && github.run_id || github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  E2E_LANES: lanes.yaml
  E2E_PYTHON: "3.12"
  E2E_INSTALL: "uv pip install ."

jobs:
  check:
    name: Workflows match the lanes
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
      - run: bash .github/actions/e2e-lane/lane.sh harness lanes check --lanes "$E2E_LANES"

  linux:
    name: linux
    if: >-
      github.event_name == 'pull_request'
      || github.event_name == 'push'
      || github.event_name == 'merge_group'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'linux'))
    runs-on: [ubuntu-24.04]
    timeout-minutes: 30
    permissions:
      contents: read
    env:
      E2E_HARDWARE: simulated
      E2E_REQUIRE_PROGRAMS: "1"
      E2E_MERGE_QUEUE: "${{ github.event_name == 'merge_group' && '1' || '' }}"
      E2E_SETUP: "sudo apt-get update\nsudo apt-get install --yes pciutils hwloc-nox rocm-smi rocminfo busybox-static\nuv pip install distro rocm-bootstrap\n"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: linux
          artifact: e2e-results-linux
          scenario: ${{ inputs.scenario }}

  windows:
    name: windows
    if: >-
      github.event_name == 'pull_request'
      || github.event_name == 'push'
      || github.event_name == 'merge_group'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'windows'))
    runs-on: [windows-2025]
    timeout-minutes: 30
    permissions:
      contents: read
    env:
      E2E_HARDWARE: simulated
      E2E_MERGE_QUEUE: "${{ github.event_name == 'merge_group' && '1' || '' }}"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: windows
          artifact: e2e-results-windows
          scenario: ${{ inputs.scenario }}

  macos:
    name: macos
    if: >-
      github.event_name == 'pull_request'
      || github.event_name == 'push'
      || github.event_name == 'merge_group'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'macos'))
    runs-on: [macos-15]
    timeout-minutes: 30
    permissions:
      contents: read
    env:
      E2E_HARDWARE: simulated
      E2E_MERGE_QUEUE: "${{ github.event_name == 'merge_group' && '1' || '' }}"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: macos
          artifact: e2e-results-macos
          scenario: ${{ inputs.scenario }}

  report:
    name: Report of the hosted lanes
    needs:
      - linux
      - windows
      - macos
    if: >-
      !cancelled() && (contains(needs.*.result, 'success')
      || contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled'))
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    continue-on-error: true
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: e2e-results-*
          path: e2e-downloads
      - name: Merge the results, and show the lanes that sent none
        env:
          E2E_COLUMNS: |
            ${{ needs.linux.result }} linux
            ${{ needs.windows.result }} windows
            ${{ needs.macos.result }} macos
        run: bash .github/actions/e2e-lane/lane.sh report
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: e2e-report
          path: e2e-report
          overwrite: true

  # The check to require. A skipped job passes for a success, so this one always runs.
  gate:
    # A manual run may pick one lane, so it reports under another name.
    name: ${{ github.event_name == 'workflow_dispatch' && 'Picked' || 'Required' }} hosted lanes
    needs:
      - check
      - linux
      - windows
      - macos
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - if: contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')
        run: exit 1
