# Settings for this suite. Every key is optional, and paths start from this file.
format: 1

# Put your program on each scenario's PATH, then write: When I run `mycli info`
# programs:
#   mycli: ./target/mycli

# Variables for every scenario.
# env:
#   MYCLI_NO_UPDATE_CHECK: "1"

# Where "%/name" in a step points.
# fixtures: fixtures

# Only for hosts that forbid user namespaces (`e2e-harness doctor` tells you). Your program must
# read /sys, /proc and /etc below the variable's folder, and the canary must print the OS name.
# host_root:
#   variable: MYCLI_HOST_ROOT
#   canary: mycli info
