@requires-os:linux @requires-namespaces @requires-program:lstopo-no-graphics
Feature: lstopo, from hwloc

  Scenario Outline: The GPUs of <machine>
    Given the simulated machine "<machine>"
    When I run `lstopo-no-graphics --of console --only PCIDev --verbose`
    Then the stdout should have <count> lines matching " id=<id> "

    Examples:
      | machine   | count | id        |
      | mi300x-x8 | 8     | 1002:74a1 |
      | w7900     | 1     | 1002:7448 |
      | h100-x8   | 8     | 10de:2330 |

  Scenario Outline: The processors of <machine>
    Given the simulated machine "<machine>"
    When I run `lstopo-no-graphics --of console -s`
    Then the stdout should match " <sockets> Package "
    And the stdout should match " <nodes> NUMANode "
    And the stdout should match " <cores> Core "
    And the stdout should match " <threads> PU "

    Examples:
      | machine   | sockets | nodes | cores | threads |
      | mi300x-x8 | 2       | 2     | 96    | 96      |
      | w7900     | 1       | 1     | 12    | 24      |
      | wsl2      | 1       | 1     | 16    | 32      |
