# What `hunt` tries on AMD's GPUs. e2e_harness/explore/hunt/hunt.yaml explains the sections.

models: [mi210, rx6700xt, mi300x] # old releases of ROCm know the first two

must_not_matter:
  - kind: driver
    when: the driver is built into the kernel
    machine: {driver: built-in}
    blind: [rocm-smi, amd-smi, amdsmi_init]
  - {kind: driver, when: the driver is the kernel's own module, machine: {driver: in-tree}}
  - {kind: hwmon, when: hwmon numbers have gaps and two digits, gpu: {hwmon: [12, 4, 27]}}
  - {kind: KFD ids, when: KFD's ids are in falling order, gpu: {gpu_id: [65001, 4211, 7]}}
  - {kind: suspended, when: a GPU is suspended, gpu: {state: [ok, suspended, ok]}}
  - {kind: guest, when: the GPUs are virtual functions, board: {virtual_function: true}}
  - {kind: PCI class, when: the GPUs are of an MI300X's PCI class, board: {pci_class: "0x1200"}}
  - kind: PCI class
    when: the GPUs are VGA devices with audio functions
    board: {pci_class: "0x0300", audio_id: "0xab30"}
  - {kind: PCI class, when: the GPUs are of an MI210's PCI class, board: {pci_class: "0x0380"}}
  - {kind: integrated, when: an integrated GPU comes first, before: [raphael]}
  - {kind: integrated, when: an integrated GPU comes last, after: [raphael]}
  - kind: spare nodes
    also: [cards, render nodes]
    when: each board has spare DRM nodes, as an MI350X has
    gpu: {spare_nodes: true}

states:
  - {kind: partitions, when: a GPU is partitioned, gpu: {model: mi300x, count: 1, partition: qpx}}
  - kind: partitions
    when: a partition is missing, and the others are named amdgpu_xcp.N
    gpu: {model: mi300x, count: 1, partition: cpx, exposed: 7}
    machine: {partition_devices: amdgpu_xcp.N}
  - {kind: masked, when: a mask hides GPUs, machine: {env: {HIP_VISIBLE_DEVICES: "2"}}}
  - {kind: masked, when: a mask hides GPUs, machine: {env: {ROCR_VISIBLE_DEVICES: "2,0"}}}
  - {kind: masked, when: a mask hides every GPU, machine: {env: {HIP_VISIBLE_DEVICES: ""}}}
  - {kind: twin devices, when: a board is two devices, gpu: {model: mi250, count: 1}}
  - {kind: APU, when: the GPU is an APU, gpu: {model: strix-halo, count: 1, vram: 512 MiB}}
  - {kind: APU, when: the GPU is an MI300A, gpu: {model: mi300a, count: 1}}
  - {kind: models, when: the GPU is an MI300X in a guest, gpu: {model: mi300x-vf, count: 1}}
  - {kind: models, when: the GPU is a Radeon, gpu: {model: r9700, count: 1}}
  - {kind: models, when: the GPU is an MI355X, gpu: {model: mi355x, count: 1}}
  - {kind: no driver, when: ROCm is not installed, gpu: {count: 1}, machine: {rocm: null}}

faults:
  - tool: [rocminfo, rocm-smi, amd-smi, rocm_agent_enumerator]
    fault: absent
    rank: state
    source: each is a package of its own, which the driver does not need
  - {tool: [rocm-smi, amd-smi], fault: not-available, source: ROCm/rocm_smi_lib issue 81}
  - path: ["*/gpu_busy_percent", "*/pp_dpm_*clk", "*/hwmon*/*_input", "*/hwmon*/power1_average"]
    fault: EPERM
    source: "Linux, amdgpu_pm.c: sensors give EPERM while the GPU is reset or suspended"
  - {path: ["*/gpu_busy_percent"], fault: EINVAL, source: flightlessmango/MangoHud issue 464}
  - {path: ["*/gpu_busy_percent"], fault: EOPNOTSUPP, source: aristocratos/btop issue 1794}
  - {path: ["*/gpu_metrics"], fault: EOPNOTSUPP, source: flightlessmango/MangoHud pull request 2121}
  - {path: ["*/mem_busy_percent"], fault: missing, source: ulissesf/qmassa issue 37}
  - {path: ["*/power1_average"], fault: missing, source: flightlessmango/MangoHud issue 1620}
  - path: ["*/unique_id", "*/product_name", "*/serial_number"]
    fault: missing
    source: "Linux, Documentation/gpu/amdgpu/driver-misc.rst: only some boards have these"
  - path: ["*/pp_dpm_mclk"]
    text: "2: 400Mhz \n3: 1067Mhz \n   1066Mhz *\n"
    source: ROCm/rocm_smi_lib issue 231
  - path: ["*/pp_dpm_sclk"]
    text: "S: 19Mhz *\n0: 500Mhz\n1: 2100Mhz\n"
    source: "Linux, smu_v13_0_6_ppt.c: a clock in deep sleep has the level S"
  - path: ["*/pp_dpm_mclk", "*/pp_dpm_socclk"]
    text: "0: 400Mhz \n1: 1000Mhz \n"
    source: "ROCm/rocm-systems pull request 6043: a gated clock has no current level"
