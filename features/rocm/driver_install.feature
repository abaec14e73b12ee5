Feature: rocm install driver, on WSL
  WSL needs ROCDXG, not a kernel module. It is installed as root, so the download is verified
  and nothing runs before the user approves. No scenario here approves.

  Background:
    Given the simulated machine "wsl2"
    And the rocm CLI is newly installed

  @id:driver-install-wsl-dry-run-plan
  Scenario: A dry run shows a plan that verifies the package before installing it
    When I run `rocm install driver --dry-run`
    Then the exit status should be 0
    And rocm should report:
      """
      policy: wsl_rocdxg
      supported: true
      mutating: true
      dry_run: true
      approval: not required
      """
    And rocm should plan to verify the package before installing it
    And the output should not contain "scripts/wsl_setup_rocdxg.sh"
    And "sudo" should not have been called

  @id:driver-install-wsl-review-requires-approval
  Scenario: Without --yes the plan waits for approval
    When I run `rocm install driver`
    Then the exit status should be 0
    And rocm should report:
      """
      supported: true
      mutating: true
      approval: required
      """
    And the stdout should contain "rerun with --yes"
    And the stdout should not match "^\s*execution:"
    And the output should not contain "scripts/wsl_setup_rocdxg.sh"
    And the file "${ROCM_CLI_DATA_DIR}/driver/state.json" should not exist
    And "sudo" should not have been called

  @id:driver-install-wsl-unverified-release-refused
  Scenario: A release with no known digest gets no plan, only the ways out
    Given I set the environment variable "ROCM_CLI_ROCDXG_VERSION" to "99.99.99"
    When I run `rocm install driver --dry-run`
    Then rocm should report:
      """
      supported: false
      mutating: false
      """
    And the output should contain "ROCM_CLI_ROCDXG_SHA256"
    And the output should contain "ROCM_CLI_ROCDXG_ALLOW_UNVERIFIED"
    And the output should not contain "apt-get install"
