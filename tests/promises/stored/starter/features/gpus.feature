# `e2e-harness steps` lists the steps, and `e2e-harness machines` the machines.
Feature: Finding GPUs

  Scenario Outline: The GPUs on the PCI bus of <machine>
    Given the simulated machine "<machine>"
    When I run `lspci -nn`
    Then the exit status should be 0
    And the stdout should have <count> lines matching "<id>"

    Examples:
      | machine   | id        | count |
      | mi300x-x8 | 1002:74a1 | 8     |
      | h100-x8   | 10de:2330 | 8     |

  Scenario: A machine can be described in place
    Given a simulated machine:
      """
      rocm: 6.4.1
      gpus:
        - {model: mi300x, count: 4}
      """
    When I run `rocm_agent_enumerator`
    Then it should list 4 agents of "gfx942"

  Scenario: WSL has /dev/dxg, and no /dev/kfd
    Given the simulated machine "wsl2"
    When I run `ls /dev`
    Then the stdout should contain "dxg"
    And the stdout should not contain "kfd"
