# Where and when the suite runs. docs/lanes.md has every key.
# After a change, run `e2e-harness lanes generate`.
install: uv pip install .

gpu_defaults:
  tags: "@requires-real-gpu or @requires-wsl or @drift"
  timeout: 90
  vram_floor: 16 GiB
  changes: ["e2e_harness/**", "fake_tools/**", "steps/**", "drift/**", "examples/**", "features/**", "*.toml", "*.yaml"]

lanes:
  linux:
    runs_on: ubuntu-24.04
    hardware: simulated
    timeout: 15
    setup: |
      sudo apt-get update
      sudo apt-get install --yes pciutils hwloc-nox rocm-smi rocminfo busybox-static
      uv pip install distro rocm-bootstrap
    env: {E2E_REQUIRE_PROGRAMS: "1"}
  windows:
    runs_on: windows-2025
    hardware: none
    timeout: 15
  macos:
    runs_on: macos-15
    hardware: none
    timeout: 15

  mi300x:
    runs_on: [self-hosted, linux, mi300x]
    hardware: mi300x
  strix-ubuntu:
    runs_on: [self-hosted, linux, strix-halo, native]
    hardware: strix-halo
    vram_floor: 8 GiB
  strix-windows:
    runs_on: [self-hosted, windows, strix-halo, native]
    hardware: strix-halo
    vram_floor: 8 GiB
    preflight: advisory
  strix-wsl:
    runs_on: [self-hosted, windows, strix-halo, wsl]
    hardware: strix-halo
    vram_floor: 8 GiB
    preflight: advisory
  w7900:
    runs_on: [self-hosted, linux, w7900]
    hardware: w7900
  r9700:
    runs_on: [self-hosted, linux, r9700]
    hardware: r9700
    tiers: [nightly]
  mi350p:
    runs_on: [self-hosted, linux, mi350p]
    hardware: mi350p
    tiers: [nightly]
  multi-gpu:
    runs_on: [self-hosted, linux, mi300x, multi-gpu]
    hardware: mi300x
    gpus: 2
    tiers: [merge-queue, nightly]
    tags: "@devices:*"
    shard_gpus: true
  mi300x-sdk:
    runs_on: [self-hosted, linux, mi300x]
    hardware: mi300x
    tiers: [nightly]
    paths: [features/rocm]
    env: {ROCM_CLI: ~/.local/bin/rocm} # AMD's own CLI, where its installer puts it
    sdk: [current, n-1, n-2]
    sdk_index: https://repo.amd.com/rocm/whl/gfx94X-dcgpu
    prewarm: true
  drift:
    runs_on: [self-hosted, linux, mi300x]
    hardware: mi300x
    tiers: [nightly]
    tags: "@drift"
    vram_floor: null
    timeout: 15
