@requires-os:linux @requires-namespaces @requires-program:lspci
Feature: lspci, from pciutils

  Scenario Outline: The GPUs on the bus of <machine>
    Given a simulated machine:
      """
      extends: <machine>
      tools: {lspci: real}
      """
    When I run `lspci -n`
    Then the exit status should be 0
    And the stdout should have <count> lines matching " <class>: <id>"
    And the stdout should have <count> lines matching " (03|12)\d\d: (1002|10de|1414):"

    Examples:
      | machine   | count | class | id        |
      | mi300x-x8 | 8     | 1200  | 1002:74a1 |
      | w7900     | 1     | 0300  | 1002:7448 |
      | h100-x8   | 8     | 0302  | 10de:2330 |
      | wsl2      | 1     | 0302  | 1414:008e |

  Scenario: A machine with no GPU still has a bus
    Given a simulated machine:
      """
      extends: no-gpu
      tools: {lspci: real}
      """
    When I run `lspci -n`
    Then the stdout should match " 0600: "
    And the stdout should not match " (1002|10de):"

  Scenario Outline: A <model> at the address that was planted, bound to its driver
    Given a simulated machine:
      """
      gpus: [{model: <model>, pci: "<address>"}]
      tools: {lspci: real}
      """
    When I run `lspci -D -n -k -s <address>`
    Then the stdout should match "^<address> \d{4}: <id>"
    And the stdout should contain "Kernel driver in use: <driver>"

    Examples:
      | model | address      | id        | driver |
      | mi210 | 0001:c7:00.0 | 1002:740f | amdgpu |
      | l40s  | 0000:41:00.0 | 10de:26b9 | nvidia |
