# Settings of the suite in features/. ROCM_CLI=/path/to/rocm swaps AMD's CLI for the example.
programs:
  rocm: "${ROCM_CLI:-python:e2e_harness.examples.rocm}"
subject: {program: rocm, version: rocm --version}
host_root: {variable: ROCM_CLI_TEST_HOST_ROOT, canary: rocm examine}
install_programs: .ci/install-programs
