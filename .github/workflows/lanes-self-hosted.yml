# Written by `e2e-harness lanes generate`. Change the lanes and run that again.
name: E2E self-hosted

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
          - mi300x
          - strix-ubuntu
          - strix-windows
          - strix-wsl
          - w7900
          - multi-gpu
      scenario:
        description: Run only scenarios with this name (a regular expression)
        type: string
        default: ""

permissions: {}

# Each workflow has its own group, so a job that waits for an offline runner holds up no other.
concurrency:
  group: lanes-self-hosted-${{ github.event_name == 'workflow_dispatch' && github.run_id || github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  E2E_LANES: lanes.yaml
  E2E_PYTHON: "3.12"
  E2E_INSTALL: "uv pip install ."

jobs:
  changes:
    name: Changed paths
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      pull-requests: read # to list the changed files
    outputs:
      paths1: ${{ steps.filter.outputs.paths1 }}
    steps:
      - id: filter
        if: github.event_name == 'pull_request'
        uses: dorny/paths-filter@7b450fff21473bca461d4b92ce414b9d0420d706 # v4.0.2
        with:
          filters: |
            paths1:
              - lanes.yaml
              - ".github/workflows/lanes-self-hosted.yml"
              - ".github/actions/e2e-lane/**"
              - "e2e_harness/**"
              - "fake_tools/**"
              - "steps/**"
              - "drift/**"
              - "examples/**"
              - "features/**"
              - "*.toml"
              - "*.yaml"

  mi300x:
    name: mi300x
    needs: changes
    if: >-
      (github.event_name == 'pull_request'
        && github.event.pull_request.head.repo.full_name == github.repository
        && needs.changes.outputs.paths1 == 'true')
      || github.event_name == 'push'
      || github.event_name == 'merge_group'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'mi300x'))
    runs-on: [self-hosted, linux, mi300x]
    timeout-minutes: 105
    continue-on-error: true
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_MERGE_QUEUE: "${{ github.event_name == 'merge_group' && '1' || '' }}"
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
    needs: changes
    if: >-
      (github.event_name == 'pull_request'
        && github.event.pull_request.head.repo.full_name == github.repository
        && needs.changes.outputs.paths1 == 'true')
      || github.event_name == 'push'
      || github.event_name == 'merge_group'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'strix-ubuntu'))
    runs-on: [self-hosted, linux, strix-halo, native]
    timeout-minutes: 105
    continue-on-error: true
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_MERGE_QUEUE: "${{ github.event_name == 'merge_group' && '1' || '' }}"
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
    needs: changes
    if: >-
      (github.event_name == 'pull_request'
        && github.event.pull_request.head.repo.full_name == github.repository
        && needs.changes.outputs.paths1 == 'true')
      || github.event_name == 'push'
      || github.event_name == 'merge_group'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'strix-windows'))
    runs-on: [self-hosted, windows, strix-halo, native]
    timeout-minutes: 105
    continue-on-error: true
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_MERGE_QUEUE: "${{ github.event_name == 'merge_group' && '1' || '' }}"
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
    needs: changes
    if: >-
      (github.event_name == 'pull_request'
        && github.event.pull_request.head.repo.full_name == github.repository
        && needs.changes.outputs.paths1 == 'true')
      || github.event_name == 'push'
      || github.event_name == 'merge_group'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'strix-wsl'))
    runs-on: [self-hosted, windows, strix-halo, wsl]
    timeout-minutes: 105
    continue-on-error: true
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_MERGE_QUEUE: "${{ github.event_name == 'merge_group' && '1' || '' }}"
      WSLENV: "E2E_HARDWARE:E2E_MERGE_QUEUE:E2E_INSTALL:E2E_PYTHON:E2E_LANES:E2E_LANE:E2E_SDK:E2E_SCENARIO:CI:GITHUB_ACTIONS:GITHUB_STEP_SUMMARY/p"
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
    needs: changes
    if: >-
      (github.event_name == 'pull_request'
        && github.event.pull_request.head.repo.full_name == github.repository
        && needs.changes.outputs.paths1 == 'true')
      || github.event_name == 'push'
      || github.event_name == 'merge_group'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'w7900'))
    runs-on: [self-hosted, linux, w7900]
    timeout-minutes: 105
    continue-on-error: true
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_MERGE_QUEUE: "${{ github.event_name == 'merge_group' && '1' || '' }}"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: w7900
          artifact: e2e-results-w7900
          scenario: ${{ inputs.scenario }}

  multi-gpu:
    name: multi-gpu
    if: >-
      github.event_name == 'merge_group'
      || (github.event_name == 'workflow_dispatch'
        && (inputs.platform == 'all' || inputs.platform == 'multi-gpu'))
    runs-on: [self-hosted, linux, mi300x, multi-gpu]
    timeout-minutes: 105
    continue-on-error: true
    permissions:
      contents: read
    env:
      E2E_HARDWARE: real
      E2E_TEST_DEVICES: non-default-gpu
      E2E_MERGE_QUEUE: "${{ github.event_name == 'merge_group' && '1' || '' }}"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/e2e-lane
        with:
          lane: multi-gpu
          artifact: e2e-results-multi-gpu
          scenario: ${{ inputs.scenario }}

  report:
    name: Report of the self-hosted lanes
    needs:
      - mi300x
      - strix-ubuntu
      - strix-windows
      - strix-wsl
      - w7900
      - multi-gpu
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
            ${{ needs.mi300x.result }} mi300x
            ${{ needs.strix-ubuntu.result }} strix-ubuntu
            ${{ needs.strix-windows.result }} strix-windows
            ${{ needs.strix-wsl.result }} strix-wsl
            ${{ needs.w7900.result }} w7900
            ${{ needs.multi-gpu.result }} multi-gpu
        run: bash .github/actions/e2e-lane/lane.sh report
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: e2e-report
          path: e2e-report
          overwrite: true
