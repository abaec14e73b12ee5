# `e2e-harness steps` lists the steps, and `e2e-harness machines` the machines.
Feature: Finding GPUs

  Scenario Outline: Each AMD GPU of <machine> has a render node
    Given the simulated machine "<machine>"
    When I run `ls /dev/dri`
    Then the exit status should be 0
    And there should be <count> lines that start with "renderD"

    Examples:
      | machine   | count |
      | mi300x-x1 | 1     |
      | w7900     | 1     |

  Scenario: A machine can be described in place
    Given a simulated machine:
      """
      os: ubuntu-24.04
      gpus:
        - {model: mi300x, count: 4}
      """
    When I run `rocm_agent_enumerator`
    Then there should be 4 lines that start with "gfx942"

  Scenario: WSL has /dev/dxg, and no /dev/kfd
    Given the simulated machine "wsl2"
    When I run `ls /dev`
    Then the stdout should contain "dxg"
    And the stdout should not contain "kfd"
