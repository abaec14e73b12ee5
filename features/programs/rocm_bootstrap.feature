@requires-os:linux @requires-namespaces @requires-program:rocm-bootstrap-detect
Feature: rocm-bootstrap-detect, from PyPI

  Scenario Outline: The GPUs of <machine>
    Given the simulated machine "<machine>"
    When I run `rocm-bootstrap-detect --verbose`
    Then the stdout should contain "Detected <count> AMD GPU(s)"
    And the stdout should have <count> lines matching "Node \d+: <target> .*PCI=<id>"

    Examples:
      | machine    | count | target  | id     |
      | mi300x-x8  | 8     | gfx942  | 0x74a1 |
      | r9700      | 1     | gfx1201 | 0x7551 |
      | strix-halo | 1     | gfx1151 | 0x1586 |

  Scenario Outline: No AMD GPU in KFD on <machine>
    Given the simulated machine "<machine>"
    When I run `rocm-bootstrap-detect --verbose`
    Then the stdout should contain exactly "No AMD GPUs detected."

    Examples:
      | machine |
      | no-gpu  |
      | h100-x8 |
