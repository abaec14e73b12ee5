Feature: rocm diagnose and rocm fix
  A cause must fit the platform, and a fix changes nothing without consent.
  Refusals and failures go to stderr, where a script looks for them.

  @id:fix-requires-agreement-before-changing-anything
  Scenario: With no terminal and no --yes, a fix is refused
    Given the simulated machine "w7900"
    And the rocm CLI is newly installed
    And a file named "~/.bashrc" with "alias ll='ls -l'"
    When I run `rocm fix fix-9-igpu-dgpu --device-index 1`
    Then the exit status should be 5
    And the stdout should contain "${HOME}/.bashrc"
    And the file "~/.bashrc" should be unchanged
    And the stderr should contain "refusing to apply"
    And the stderr should contain "--yes"
    And the stdout should not contain "refusing to apply"
    And the stdout should not contain "--yes"

  @id:diagnose-fix-interactive-decline-reported
  Scenario: Answering no at the prompt changes nothing, and it says so
    Given the simulated machine "w7900"
    And the rocm CLI is newly installed
    And a file named "~/.bashrc" with "alias ll='ls -l'"
    When I run `rocm fix fix-9-igpu-dgpu --device-index 1` interactively
    And I wait for output to contain "[y/N]"
    And I type "n"
    Then the exit status should be 5
    And the output should contain "${HOME}/.bashrc"
    And the file "~/.bashrc" should be unchanged
    And the output should contain "Not confirmed; refusing to apply."

  @id:diagnose-fix-command-failure-reported-on-stderr
  Scenario: A fix whose command fails says so on stderr
    Given a simulated machine:
      """
      extends: w7900
      user: {groups: []}
      tools:
        usermod:
          - {args: ["..."], stderr: "usermod: cannot lock /etc/group; try again later.\n", exit: 1}
      """
    And the rocm CLI is newly installed
    When I run `rocm fix fix-4-render-group --yes`
    Then the exit status should be 4
    And "usermod" should have been called with "-a -G render,video ${USER}"
    And the stderr should contain "usermod exited"
    And the stderr should contain "group membership NOT changed"
    And the stdout should not contain "usermod exited"
    And the stdout should not contain "group membership NOT changed"

  @id:diagnose-wsl-never-reports-bare-metal-causes
  Scenario: WSL is diagnosed, and not blamed for lacking a kernel driver
    Given the simulated machine "wsl2"
    And the rocm CLI is newly installed
    When I run `rocm diagnose --symptom HSA_STATUS_ERROR_INVALID_ISA --json`
    Then the exit status should be 0
    And rocm should name no cause that only bare metal has
    And the JSON output at "out_of_scope" should be null

  @id:diagnose-wsl-fix-is-explained-not-attempted
  Scenario: A fix that must be made in Windows is only explained
    Given the simulated machine "wsl2"
    And the rocm CLI is newly installed
    When I run `rocm fix fix-wsl-6-host-driver-too-old`
    Then the exit status should be 0
    And the stdout should contain "print-only"
    And "sudo" should not have been called
    And the file "${ROCM_CLI_CONFIG_DIR}/config.json" should not exist
    And the directory "${ROCM_CLI_DATA_DIR}/runtimes" should not exist
    And the directory "${ROCM_CLI_DATA_DIR}/services" should not exist
