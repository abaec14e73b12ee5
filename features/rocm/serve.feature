Feature: rocm serve
  It starts an engine on a GPU that is really usable, or starts nothing.
  A runtime is active even where it must refuse, so that the GPU is its only reason to.

  # The CLI exits 0 whether or not the engine comes up, so the status alone proves nothing.
  @id:serve-vllm-default-on-instinct
  Scenario: On an Instinct GPU it chooses vLLM, and waits until it answers
    Given the simulated machine "mi300x-x1"
    And a managed runtime is active
    When I run `rocm serve Qwen/Qwen2.5-0.5B-Instruct --managed`
    Then the exit status should be 0
    And rocm should report:
      """
      engine: vllm
      readiness: ready
      """
    And "http://127.0.0.1:11435/v1/models" should answer 200
    And vLLM should have been started with "--model" set to "Qwen/Qwen2.5-0.5B-Instruct"
    And vLLM should have been started with "--host" set to "127.0.0.1"
    And vLLM should have been started with "--port" set to "11435"
    And vLLM should have been started with "--enforce-eager" set to "true"
    And vLLM should have been started with "--enable-auto-tool-choice" set to "true"
    And vLLM should have been started with "--tool-call-parser" set to "hermes"
    And vLLM's environment should have "HIP_VISIBLE_DEVICES" set to "0"
    And vLLM's environment should have "VLLM_TARGET_DEVICE" set to "rocm"

  @id:serve-no-gpu-fails-fast
  Scenario: With no GPU it refuses
    Given the simulated machine "no-gpu"
    And a managed runtime is active
    When I run `rocm serve Qwen/Qwen2.5-0.5B-Instruct --engine vllm`
    Then the exit status should not be 0
    And the output should contain "no usable AMD GPU"
    And no engine should have started

  @id:serve-masked-devices-fail
  Scenario: With every GPU masked it refuses
    Given the simulated machine "mi300x-x1"
    And a managed runtime is active
    And I set the environment variable "HIP_VISIBLE_DEVICES" to ""
    When I run `rocm serve Qwen/Qwen2.5-0.5B-Instruct --engine vllm`
    Then the exit status should not be 0
    And the output should contain "no usable AMD GPU"
    And no engine should have started

  @id:serve-empty-rocr-mask-outranks-hip-mask
  Scenario: HIP's mask cannot bring back a GPU that ROCr's hides
    Given the simulated machine "mi300x-x1"
    And a managed runtime is active
    And I set the environment variable "ROCR_VISIBLE_DEVICES" to ""
    And I set the environment variable "HIP_VISIBLE_DEVICES" to "0"
    When I run `rocm serve Qwen/Qwen2.5-0.5B-Instruct --engine vllm`
    Then the exit status should not be 0
    And the output should contain "no usable AMD GPU"
    And no engine should have started

  @id:serve-absent-gpu-index-rejected
  Scenario: A GPU that the machine lacks is refused
    Given the simulated machine "mi300x-x1"
    And a managed runtime is active
    When I run `rocm serve Qwen/Qwen2.5-0.5B-Instruct --engine vllm --gpu 99`
    Then the exit status should not be 0
    And rocm should say that GPU 99 is unavailable
    And no engine should have started

  @id:serve-masked-gpu-index-rejected
  Scenario: A masked GPU is refused, not swapped for a visible one
    Given the simulated machine "mi300x-x8"
    And a managed runtime is active
    And I set the environment variable "HIP_VISIBLE_DEVICES" to "0"
    When I run `rocm serve Qwen/Qwen2.5-0.5B-Instruct --engine vllm --gpu 1`
    Then the exit status should not be 0
    And rocm should say that GPU 1 is unavailable
    And no engine should have started

  @id:serve-rocr-reindexed-gpu-index-rejected
  Scenario: The one GPU that ROCr's mask leaves is number 0, so 1 is refused
    Given the simulated machine "mi300x-x8"
    And a managed runtime is active
    And I set the environment variable "ROCR_VISIBLE_DEVICES" to "1"
    When I run `rocm serve Qwen/Qwen2.5-0.5B-Instruct --engine vllm --gpu 1`
    Then the exit status should not be 0
    And rocm should say that GPU 1 is unavailable
    And no engine should have started
