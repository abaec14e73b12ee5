Feature: The rocm CLI on this real machine
  Twins of simulated scenarios, so that simulating them costs no coverage of real hardware.
  None of them changes the machine.

  Background:
    Given this real machine
    And the rocm CLI is newly installed

  @id:examine-detects-this-machines-gpu-and-driver @requires-real-gpu @requires-gfx-target
  Scenario: It finds this GPU's target and its driver
    When I run `rocm examine`
    Then the exit status should be 0
    And rocm should report that the driver is ready
    And rocm should report the machine's GPU target

  @id:serve-masked-devices-fail-on-this-machine @requires-real-gpu @requires-gfx-target
  Scenario: With these GPUs masked it refuses to serve
    Given I set the environment variable "HIP_VISIBLE_DEVICES" to ""
    When I run `rocm serve Qwen/Qwen2.5-0.5B-Instruct --engine vllm`
    Then the exit status should not be 0
    And the output should contain "no usable AMD GPU"
    And no engine should have started

  @id:serve-rocr-reindexed-gpu-index-rejected-on-this-machine @devices:gpu
  @requires-real-gpu @requires-multi-gpu @requires-gfx-target @requires-os:linux @requires-bare-metal
  Scenario: Confined to any one of these GPUs, it refuses a second
    When I run `rocm serve Qwen/Qwen2.5-0.5B-Instruct --engine vllm --gpu 1`
    Then the exit status should not be 0
    And rocm should say that GPU 1 is unavailable
    And no engine should have started

  @id:diagnose-wsl-never-reports-bare-metal-causes-on-this-machine @requires-wsl
  Scenario: This WSL is diagnosed, and not blamed for lacking a kernel driver
    When I run `rocm diagnose --symptom HSA_STATUS_ERROR_INVALID_ISA --json`
    Then the exit status should be 0
    And rocm should name no cause that only bare metal has
    And the JSON output at "out_of_scope" should be null

  @id:driver-install-wsl-dry-run-plan-on-this-machine @requires-wsl
  Scenario: A dry run on this WSL plans a verified install of ROCDXG
    When I run `rocm install driver --dry-run`
    Then the exit status should be 0
    And rocm should report:
      """
      policy: wsl_rocdxg
      supported: true
      mutating: true
      dry_run: true
      approval: not required
      """
    And rocm should plan to verify the package before installing it

  @id:serve-no-gpu-fails-fast-on-this-machine @requires-no-gpu
  Scenario: With no GPU here it refuses to serve
    When I run `rocm serve Qwen/Qwen2.5-0.5B-Instruct --engine vllm`
    Then the exit status should not be 0
    And the output should contain "no usable AMD GPU"
    And no engine should have started

  @id:examine-can-skip-framework-probing-on-this-machine
  Scenario: Told to skip the frameworks here, it does
    When I run `rocm examine --framework skip --json`
    Then the exit status should be 0
    And the JSON output at "framework" should be "skipped"
    And rocm should give its verdict on the machine
