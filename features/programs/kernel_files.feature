@requires-os:linux @requires-namespaces
Feature: The kernel's files, read with programs that every Linux host has

  Scenario Outline: KFD's topology on <machine>
    Given the simulated machine "<machine>"
    When I run `sh -c "cat /sys/class/kfd/kfd/topology/nodes/*/properties"`
    Then the stdout should have <gpus> lines matching "^gfx_target_version <version>$"
    And the stdout should have <cpu nodes> lines matching "^gfx_target_version 0$"

    Examples:
      | machine   | gpus | version | cpu nodes |
      | mi300x-x8 | 8    | 90402   | 2         |
      | r9700     | 1    | 120001  | 1         |

  Scenario Outline: The GPU device nodes of <machine>
    Given the simulated machine "<machine>"
    When I run `ls /dev`
    Then the stdout should match "^null$"
    And the stdout should have <kfd> lines matching "^kfd$"
    And the stdout should have <dxg> lines matching "^dxg$"
    And the stdout should have <nvidia> lines matching "^nvidia\d+$"

    Examples:
      | machine   | kfd | dxg | nvidia |
      | mi300x-x8 | 1   | 0   | 0      |
      | wsl2      | 0   | 1   | 0      |
      | h100-x8   | 0   | 0   | 8      |
      | no-gpu    | 0   | 0   | 0      |
