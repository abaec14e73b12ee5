@requires-os:linux @requires-namespaces @requires-program:rocm-smi
Feature: rocm-smi, from ROCm
  It leaves out a GPU that it cannot read and still exits 0, so the scenarios count.

  Scenario Outline: The GPUs of <machine>
    Given a simulated machine:
      """
      extends: <machine>
      tools: {rocm-smi: real}
      """
    When I run `rocm-smi --showid --csv`
    Then the stdout should have <count> lines matching "^card\d+,.*<id>"
    And the stdout should have <count> lines matching "^card\d+,"

    Examples:
      | machine   | count | id     |
      | mi300x-x8 | 8     | 0x74a1 |
      | mi300x-x1 | 1     | 0x74a1 |
      | w7900     | 1     | 0x7448 |

  Scenario Outline: <used> in use on each of <count> <model>
    Given a simulated machine:
      """
      gpus: [{model: <model>, count: <count>, vram_used: <used>}]
      rocm: 6.4.1
      tools: {rocm-smi: real}
      """
    When I run `rocm-smi --showmeminfo vram --json`
    Then the JSON output should have <count> items
    And the JSON output at "card1.VRAM Total Used Memory (B)" should be "<bytes>"

    Examples:
      | model     | count | used    | bytes      |
      | mi210     | 2     | 3 GiB   | 3221225472 |
      | rx7900xtx | 3     | 512 MiB | 536870912  |

  Scenario Outline: No amdgpu driver on <machine>
    Given a simulated machine:
      """
      extends: <machine>
      tools: {rocm-smi: real}
      """
    When I run `rocm-smi --showid`
    Then the stderr should contain "Driver not initialized"

    Examples:
      | machine |
      | wsl2    |
      | no-gpu  |
