@requires-os:linux @requires-namespaces @requires-program:rocm_agent_enumerator
Feature: rocm_agent_enumerator, from ROCm
  Some releases also print gfx000, which stands for the CPU.

  Scenario Outline: The targets of <machine>
    Given a simulated machine:
      """
      extends: <machine>
      tools: {rocm_agent_enumerator: real}
      """
    When I run `rocm_agent_enumerator`
    Then the stdout should have <count> lines matching "^<target>$"
    And the stdout should have <count> lines matching "^gfx[1-9]"

    Examples:
      | machine    | count | target  |
      | mi300x-x8  | 8     | gfx942  |
      | w7900      | 1     | gfx1100 |
      | strix-halo | 1     | gfx1151 |

  Scenario Outline: Two models come in KFD's order
    Given a simulated machine:
      """
      gpus: [<first>, <second>]
      rocm: 6.4.1
      tools: {rocm_agent_enumerator: real}
      """
    When I run `rocm_agent_enumerator`
    Then the stdout should match "^<targets>$"

    Examples:
      | first | second | targets         |
      | mi210 | r9700  | gfx90a\ngfx1201 |
      | r9700 | mi210  | gfx1201\ngfx90a |
