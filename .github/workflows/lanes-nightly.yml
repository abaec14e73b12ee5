# Written by `e2e-harness lanes generate`. Change the lanes and run that again.
name: E2E nightly

on:
  schedule:
    - cron: "0 6 * * *"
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
          - mi300x
          - strix-ubuntu
          - strix-windows
          - strix-wsl
          - w7900
          - r9700
          - mi350p
          - multi-gpu
          - mi300x-sdk
          - drift
      scenario:
        description: Run only scenarios with this name (a regular expression)
        type: string
        default: ""

permissions: {}

# Each workflow has its own group, so a job that waits for an offline runner holds up no other.
concurrency:
  group: lanes-nightly-${{ github.event_name == 'workflow_dispatch' && github.run_id || github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  E2E_LANES: lanes.yaml
  E2E_PYTHON: "3.12"
  E2E_INSTALL: "uv pip install ."

jobs:
  linux:
    name: linux
    if: >-
      github.event_name == 'schedule'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'linux'))
    runs-on: [ubuntu-24.04]
    timeout-minutes: 30
    permissions:
      contents: read
    env:
      E2E_HARDWARE: simulated
      E2E_INCLUDE_NIGHTLY: "1"
      E2E_REQUIRE_PROGRAMS: "1"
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
      github.event_name == 'schedule'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'windows'))
    runs-on: [windows-2025]
    timeout-minutes: 30
    permissions:
      contents: read
    env:
      E2E_HARDWARE: simulated
      E2E_INCLUDE_NIGHTLY: "1"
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
      github.event_name == 'schedule'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'macos'))
    runs-on: [macos-15]
    timeout-minutes: 30
    permissions:
      contents: read
    env:
      E2E_HARDWARE: simulated
      E2E_INCLUDE_NIGHTLY: "1"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: macos
          artifact: e2e-results-macos
          scenario: ${{ inputs.scenario }}

  mi300x:
    name: mi300x
    if: >-
      github.event_name == 'schedule'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'mi300x'))
    runs-on: [self-hosted, linux, mi300x]
    timeout-minutes: 105
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_INCLUDE_NIGHTLY: "1"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: mi300x
          artifact: e2e-results-mi300x
          scenario: ${{ inputs.scenario }}

  strix-ubuntu:
    name: strix-ubuntu
    if: >-
      github.event_name == 'schedule'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'strix-ubuntu'))
    runs-on: [self-hosted, linux, strix-halo, native]
    timeout-minutes: 105
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_INCLUDE_NIGHTLY: "1"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: strix-ubuntu
          artifact: e2e-results-strix-ubuntu
          scenario: ${{ inputs.scenario }}

  strix-windows:
    name: strix-windows
    if: >-
      github.event_name == 'schedule'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'strix-windows'))
    runs-on: [self-hosted, windows, strix-halo, native]
    timeout-minutes: 105
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_INCLUDE_NIGHTLY: "1"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: strix-windows
          artifact: e2e-results-strix-windows
          scenario: ${{ inputs.scenario }}

  strix-wsl:
    name: strix-wsl
    if: >-
      github.event_name == 'schedule'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'strix-wsl'))
    runs-on: [self-hosted, windows, strix-halo, wsl]
    timeout-minutes: 105
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_INCLUDE_NIGHTLY: "1"
      WSLENV: "E2E_HARDWARE:E2E_INCLUDE_NIGHTLY:E2E_INSTALL:E2E_PYTHON:E2E_LANES:E2E_LANE:E2E_SDK:E2E_SCENARIO:CI:GITHUB_ACTIONS:GITHUB_STEP_SUMMARY/p"
      E2E_THROUGH_WSL: "1"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: strix-wsl
          artifact: e2e-results-strix-wsl
          scenario: ${{ inputs.scenario }}

  w7900:
    name: w7900
    if: >-
      github.event_name == 'schedule'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'w7900'))
    runs-on: [self-hosted, linux, w7900]
    timeout-minutes: 105
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_INCLUDE_NIGHTLY: "1"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: w7900
          artifact: e2e-results-w7900
          scenario: ${{ inputs.scenario }}

  r9700:
    name: r9700
    if: >-
      github.event_name == 'schedule'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'r9700'))
    runs-on: [self-hosted, linux, r9700]
    timeout-minutes: 105
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_INCLUDE_NIGHTLY: "1"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: r9700
          artifact: e2e-results-r9700
          scenario: ${{ inputs.scenario }}

  mi350p:
    name: mi350p
    if: >-
      github.event_name == 'schedule'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'mi350p'))
    runs-on: [self-hosted, linux, mi350p]
    timeout-minutes: 105
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_INCLUDE_NIGHTLY: "1"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: mi350p
          artifact: e2e-results-mi350p
          scenario: ${{ inputs.scenario }}

  multi-gpu:
    name: multi-gpu
    if: >-
      github.event_name == 'schedule'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'multi-gpu'))
    runs-on: [self-hosted, linux, mi300x, multi-gpu]
    timeout-minutes: 105
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_INCLUDE_NIGHTLY: "1"
      E2E_TEST_DEVICES: non-default-gpu
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: multi-gpu
          artifact: e2e-results-multi-gpu
          scenario: ${{ inputs.scenario }}

  mi300x-sdk:
    name: "mi300x-sdk (SDK ${{ matrix.sdk }})"
    if: >-
      github.event_name == 'schedule'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'mi300x-sdk'))
    runs-on: [self-hosted, linux, mi300x]
    timeout-minutes: 105
    strategy:
      fail-fast: false
      matrix:
        sdk: [current, n-1, n-2]
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_INCLUDE_NIGHTLY: "1"
      ROCM_CLI: "~/.local/bin/rocm"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: mi300x-sdk
          sdk: ${{ matrix.sdk }}
          artifact: e2e-results-mi300x-sdk-${{ matrix.sdk }}
          scenario: ${{ inputs.scenario }}

  drift:
    name: drift
    if: >-
      github.event_name == 'schedule'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'drift'))
    runs-on: [self-hosted, linux, mi300x]
    timeout-minutes: 30
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_INCLUDE_NIGHTLY: "1"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: drift
          artifact: e2e-results-drift
          scenario: ${{ inputs.scenario }}

  report:
    name: Report of the nightly lanes
    needs:
      - linux
      - windows
      - macos
      - mi300x
      - strix-ubuntu
      - strix-windows
      - strix-wsl
      - w7900
      - r9700
      - mi350p
      - multi-gpu
      - mi300x-sdk
      - drift
    if: >-
      !cancelled() && (contains(needs.*.result, 'success')
      || contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled'))
    runs-on: ubuntu-24.04
    timeout-minutes: 15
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
            ${{ needs.mi300x.result }} mi300x
            ${{ needs.strix-ubuntu.result }} strix-ubuntu
            ${{ needs.strix-windows.result }} strix-windows
            ${{ needs.strix-wsl.result }} strix-wsl
            ${{ needs.w7900.result }} w7900
            ${{ needs.r9700.result }} r9700
            ${{ needs.mi350p.result }} mi350p
            ${{ needs.multi-gpu.result }} multi-gpu
            ${{ needs.mi300x-sdk.result }} mi300x-sdk (SDK current)
            ${{ needs.mi300x-sdk.result }} mi300x-sdk (SDK n-1)
            ${{ needs.mi300x-sdk.result }} mi300x-sdk (SDK n-2)
            ${{ needs.drift.result }} drift
        run: bash .github/actions/e2e-lane/lane.sh report
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: e2e-report
          path: e2e-report
          overwrite: true
