@requires-os:linux @requires-namespaces @requires-program:distro
Feature: distro, from PyPI

  Scenario Outline: It names <os>
    Given a simulated machine:
      """
      os: <os>
      """
    When I run `distro --json`
    Then the JSON output at "id" should be "<id>"
    And the JSON output at "version_parts.major" should be "<major>"

    Examples:
      | os           | id     | major |
      | ubuntu-24.04 | ubuntu | 24    |
      | ubuntu-22.04 | ubuntu | 22    |
      | rhel-9       | rhel   | 9     |
      | sles-15      | sles   | 15    |
