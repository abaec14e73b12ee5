Feature: rocm examine
  It describes the machine, and exits 0 whatever it finds.

  @id:examine-detects-gpu-and-driver
  Scenario: It finds the GPU's target and the driver
    Given the simulated machine "mi300x-x1"
    And the rocm CLI is newly installed
    When I run `rocm examine`
    Then the exit status should be 0
    And rocm should report that the driver is ready
    And rocm should report the machine's GPU target

  @id:examine-lists-every-gpu
  Scenario: Eight GPUs are reported as eight
    Given the simulated machine "mi300x-x8"
    And the rocm CLI is newly installed
    When I run `rocm examine --json`
    Then the exit status should be 0
    And rocm should list each of the machine's GPUs once

  @id:examine-can-skip-framework-probing
  Scenario: Told to skip the frameworks, it starts no Python
    Given a simulated machine:
      """
      extends: mi300x-x1
      tools:
        python:
          - {args: ["..."], stderr: "No module named 'torch'\n", exit: 1}
      """
    And the rocm CLI is newly installed
    When I run `rocm examine --framework skip --json`
    Then the exit status should be 0
    And the JSON output at "framework" should be "skipped"
    And rocm should give its verdict on the machine
    And "python" should not have been called

  @id:examine-detects-wsl
  Scenario: WSL is told from native Linux
    Given the simulated machine "wsl2"
    And the rocm CLI is newly installed
    When I run `rocm examine`
    Then the exit status should be 0
    And rocm should report:
      """
      os: linux
      wsl: true
      """
    And rocm should report that the driver is ready

  @id:examine-wsl-without-rocdxg-is-not-ready
  Scenario: WSL without ROCDXG is not ready, and serves nothing
    Given the simulated machine "wsl2-not-ready"
    And a managed runtime is active
    When I run `rocm examine`
    Then the exit status should be 0
    And rocm should report:
      """
      wsl: true
      driver_status: wsl_rocdxg_missing
      """
    When I run `rocm serve Qwen/Qwen2.5-0.5B-Instruct --engine vllm`
    Then the exit status should not be 0
    And the output should contain "no usable AMD GPU"
    And no engine should have started
