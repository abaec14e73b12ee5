# Settings of the suite in features/. ROCM_CLI=/path/to/rocm swaps AMD's CLI for the example.
programs:
  rocm: "${ROCM_CLI:-python:e2e_harness.examples.rocm}"
subject: {program: rocm, version: rocm --version}
host_root: {variable: ROCM_CLI_TEST_HOST_ROOT, canary: rocm examine}
install_programs: .ci/install-programs
requires:
  # Debian 12's node has a libuv from before 1.45, which finds no cgroup's limits but the top one's
  # in version 1. The status 127 makes that an error in CI, like a missing program.
  new-libuv: node -e 'if (process.versions.uv < "1.45") process.exit(127)'
