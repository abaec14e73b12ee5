@nightly @drift @requires-os:linux
Feature: The simulation still matches this real machine
  A simulation that has parted from reality stays green while programs fail on hardware.
  Neither scenario requires a usable GPU, since a node that has gone is a finding, not a skip.
  Known differences go in drift-accepted.yaml, beside e2e-harness.yaml.

  @id:drift-bare-metal @requires-bare-metal
  Scenario: A bare-metal machine matches its simulated twin
    Given this real machine
    When I compare this machine with its simulated twin
    Then there should be no drift

  @id:drift-wsl2 @requires-wsl
  Scenario: A WSL 2 machine matches its simulated twin
    Given this real machine
    When I compare this machine with its simulated twin
    Then there should be no drift
    And the file "/dev/dxg" should exist
    And the file "/usr/lib/wsl/lib/libdxcore.so" should exist
    And the file "/proc/version" should contain "microsoft-standard-WSL2"
