@requires-os:linux @requires-namespaces @requires-program:busybox
Feature: A static busybox
  It loads no library, so no preloaded one could fool it.

  Scenario Outline: The modules of <machine>
    Given the simulated machine "<machine>"
    When I run `busybox lsmod`
    Then the stdout should match "^Module "
    And the stdout should have <amdgpu> lines matching "^amdgpu "
    And the stdout should have <nvidia> lines matching "^nvidia "

    Examples:
      | machine   | amdgpu | nvidia |
      | mi300x-x8 | 1      | 0      |
      | h100-x8   | 0      | 1      |
      | no-gpu    | 0      | 0      |

  Scenario Outline: The GPUs of <machine>, with an empty environment
    Given the simulated machine "<machine>"
    When I run `busybox env -i busybox sh -c "cat /sys/bus/pci/devices/*/device"`
    Then the stdout should have <count> lines matching "^<id>$"

    Examples:
      | machine   | count | id     |
      | mi300x-x8 | 8     | 0x74a1 |
      | r9700     | 1     | 0x7551 |

  Scenario Outline: The kernel of <machine>
    Given the simulated machine "<machine>"
    When I run `busybox cat /proc/version`
    Then the stdout should contain "Linux version <kernel> "

    Examples:
      | machine   | kernel                           |
      | wsl2      | 6.6.87.2-microsoft-standard-WSL2 |
      | mi300x-x8 | 6.8.0-45-generic                 |

  Scenario Outline: /dev/kfd for a user in the groups [<groups>]
    Given a simulated machine:
      """
      extends: w7900
      user: {groups: [<groups>]}
      """
    When I run `busybox sh -c "exec 3>/dev/kfd && echo opened"`
    Then the output should contain "<outcome>"

    Examples:
      | groups        | outcome           |
      | render, video | opened            |
      |               | Permission denied |
