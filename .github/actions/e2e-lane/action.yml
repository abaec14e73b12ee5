# Written by `e2e-harness lanes generate`. Change the lanes and run that again.
name: E2E lane
description: Install the harness. Given a lane, run it and upload its results.

inputs:
  lane:
    description: The lane's name
    default: ""
  sdk:
    description: One of the lane's SDK versions
    default: ""
  scenario:
    description: Run only scenarios with this name
    default: ""
  artifact:
    description: The name under which the results are uploaded
    default: ""

runs:
  using: composite
  steps:
    - if: env.E2E_THROUGH_WSL != '1'
      uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
      with:
        enable-cache: false

    # Ubuntu 24.04 forbids them to a plain user. We change that only on a machine that is thrown away.
    - name: Allow user namespaces
      if: inputs.lane != '' && runner.environment == 'github-hosted' && runner.os == 'Linux'
      shell: bash
      run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0

    - name: Install the harness
      shell: bash
      run: bash .github/actions/e2e-lane/lane.sh install

    - name: Set up the lane
      if: env.E2E_SETUP != ''
      shell: bash
      run: bash .github/actions/e2e-lane/lane.sh setup

    - name: Check the hardware, reclaim, preflight, prewarm and run
      if: inputs.lane != ''
      shell: bash
      env:
        E2E_LANE: ${{ inputs.lane }}
        E2E_SDK: ${{ inputs.sdk }}
        E2E_SCENARIO: ${{ inputs.scenario }}
      run: bash .github/actions/e2e-lane/lane.sh run

    - name: End what a killed run left behind
      if: always() && inputs.lane != '' && runner.environment == 'self-hosted'
      shell: bash
      run: bash .github/actions/e2e-lane/lane.sh harness reclaim

    - if: always() && inputs.lane != ''
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ inputs.artifact }}
        path: e2e-results
        overwrite: true
