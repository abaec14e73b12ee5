# AMD's GPUs. docs/machines.md explains the keys; a row may extend an earlier one.
#
# Ids and PCI names are those of pci.ids. Targets, compute units and nominal sizes are the
# vendors'. A size in bytes or MiB is what a real board reported; an AMD size that no recording
# confirms is the nominal one less the 16 MiB that the recorded boards keep back.

# ---- AMD Instinct

mi25:
  vendor: amd
  device_id: 0x6860
  product: Radeon Instinct MI25
  pci_name: Vega 10 [Instinct MI25/MI25x2/V340/V320]
  gfx: gfx900
  gc_version: 9.0.1
  compute_units: 64
  shader_engines: 4
  l1_cache: 16 KiB
  vram: 17163091968
  vram_type: HBM
  vram_width: 2048
  clock: 1500
  memory_clock: 945
  power_cap: 220
  pcie_generation: 3
  vbios: 113-D0513100-004
  kfd: {max_waves_per_simd: 10, fw_version: 392, capability: 8832, sdma_fw_version: 421}

mi100:
  vendor: amd
  device_id: 0x738c
  revision: 0x01
  subsystem_id: 0x0c34
  pci_class: 0x0380
  product: AMD Instinct MI100
  pci_name: Arcturus GL-XL [Instinct MI100]
  gfx: gfx908
  gc_version: 9.4.1
  compute_units: 120
  shader_engines: 8
  l1_cache: 16 KiB
  l2_cache: 8 MiB
  vram: 34342961152
  vram_type: HBM
  vram_width: 4096
  clock: 1502
  memory_clock: 1200
  power_cap: 290
  vbios: 113-D3431401-101
  kfd: {max_waves_per_simd: 10}

mi210:
  extends: mi100
  device_id: 0x740f
  revision: 0x02
  product: AMD Instinct MI210
  pci_name: Aldebaran/MI200 [Instinct MI210]
  gfx: gfx90a
  gc_version: 9.4.2
  compute_units: 104
  vram: 65520 MiB
  clock: 1700
  memory_clock: 1600
  power_cap: 300
  vbios: 113-D67301-063
  kfd:
    max_waves_per_simd: 8
    cu_per_simd_array: 14
    num_sdma_xgmi_engines: 3
    fw_version: 92
    debug_prop: 470
    sdma_fw_version: 9

mi250: # two devices to a board; the power is that of both
  extends: mi210
  device_id: 0x740c
  revision: 0x01
  subsystem_id: 0x0b0c
  product: AMD Instinct MI250X/MI250
  pci_name: Aldebaran/MI200 [Instinct MI250X/MI250]
  devices_per_board: 2
  xgmi: true
  power_cap: 560
  vbios: 113-D65210V-073

mi250x:
  extends: mi250
  device_id: 0x7408
  product: AMD Instinct MI250X
  pci_name: Aldebaran/MI200 [Instinct MI250X]
  compute_units: 110
  vbios: 113-D65201-046

mi300x:
  vendor: amd
  device_id: 0x74a1
  pci_class: 0x1200
  product: AMD Instinct MI300X
  pci_name: Aqua Vanjaram [Instinct MI300X]
  gfx: gfx942
  gc_version: 9.4.3
  compute_units: 304
  dies: 8
  shader_engines: 32
  l3_cache: 256 MiB
  xgmi: true
  vram: 206141652992
  vram_type: HBM
  vram_width: 8192
  clock: 2100
  memory_clock: 1300
  power_cap: 750
  pcie_generation: 5
  vbios: 113-M3000100-102
  kfd: {fw_version: 177, capability: 2893521536, sdma_fw_version: 24}

mi300x-vf:
  extends: mi300x
  device_id: 0x74b5
  subsystem_id: 0x74a1
  product: AMD Instinct MI300X VF
  pci_name: Aqua Vanjaram [Instinct MI300X VF]
  virtual_function: true

mi300a:
  extends: mi300x
  device_id: 0x74a0
  product: AMD Instinct MI300A
  pci_name: Aqua Vanjaram [Instinct MI300A]
  integrated: true
  compute_units: 228
  dies: 6
  shader_engines: 24
  vram: 128 GiB
  power_cap: 550

mi308x:
  extends: mi300x
  device_id: 0x74a2
  product: AMD Instinct MI308X
  pci_name: Aqua Vanjaram [Instinct MI308X]
  compute_units: 80
  dies: 4
  shader_engines: 16
  clock: 1420
  power_cap: 650
  kfd: {cu_per_simd_array: 10, fw_version: 149, capability: 746037888, sdma_fw_version: 19}

mi325x:
  extends: mi300x
  device_id: 0x74a5
  product: AMD Instinct MI325X
  pci_name: Aqua Vanjaram [Instinct MI325X]
  vram: 262128 MiB
  memory_clock: 1500
  power_cap: 1000

mi325x-vf:
  extends: mi325x
  device_id: 0x74b9
  subsystem_id: 0x74a5
  product: AMD Instinct MI325X VF
  pci_name: Aqua Vanjaram [Instinct MI325X VF]
  virtual_function: true

mi350x:
  extends: mi300x
  device_id: 0x75a0
  product: AMD Instinct MI350X
  pci_name: Aqua Vanjaram [Instinct MI350X]
  gfx: gfx950
  gc_version: 9.5.0
  compute_units: 256
  vram: 294896 MiB
  clock: 2200
  memory_clock: 2000
  power_cap: 1000
  kfd: {lds_size_in_kb: 160}

mi355x:
  extends: mi350x
  device_id: 0x75a3
  product: AMD Instinct MI355X
  pci_name: Aqua Vanjaram [Instinct MI355X]
  clock: 2400
  power_cap: 1400

mi350p: # its dies, engines and cache are inferred: half of an MI350X
  extends: mi350x
  device_id: 0x75a8
  product: AMD Instinct MI350P
  pci_name: Aqua Vanjaram [Instinct MI350P]
  compute_units: 128
  dies: 4
  shader_engines: 16
  l3_cache: 128 MiB
  xgmi: false
  vram: 147440 MiB
  vram_width: 4096
  power_cap: 600

# ---- AMD Radeon

rx6700xt:
  vendor: amd
  device_id: 0x73df
  revision: 0xc1
  subsystem_id: 0x6601
  audio_id: 0xab28
  product: AMD Radeon RX 6700 XT
  pci_name: Navi 22 [Radeon RX 6700/6700 XT/6750 XT / 6800M/6850M XT]
  gfx: gfx1031
  gc_version: 10.3.2
  compute_units: 40
  shader_engines: 2
  shader_arrays: 2
  l1_cache: 16 KiB
  l2_cache: 3 MiB
  l3_cache: 96 MiB
  vram: 12868124672
  vram_width: 192
  clock: 2855
  power_cap: 211
  vbios: 113-67XA6SSB1-D01

rx7900xtx:
  vendor: amd
  device_id: 0x744c
  revision: 0xc8
  subsystem_vendor_id: 0x1da2
  subsystem_id: 0xe471
  audio_id: 0xab30
  product: Radeon RX 7900 XTX
  pci_name: Navi 31 [Radeon RX 7900 XT/7900 XTX/7900 GRE/7900M]
  gfx: gfx1100
  gc_version: 11.0.0
  compute_units: 96
  shader_engines: 6
  shader_arrays: 2
  l2_cache: 6 MiB
  l3_cache: 96 MiB
  vram: 24560 MiB
  vram_width: 384
  clock: 2219
  memory_clock: 1249
  power_cap: 290
  vbios: 113-D70401XT-N11

rx7900xt:
  extends: rx7900xtx
  revision: 0xcc
  product: Radeon RX 7900 XT
  compute_units: 84
  l3_cache: 80 MiB
  vram: 20464 MiB
  vram_width: 320
  power_cap: 257

rx7800xt:
  extends: rx7900xtx
  device_id: 0x747e
  subsystem_id: 0x7801
  product: AMD Radeon RX 7800 XT
  pci_name: Navi 32 [Radeon RX 7700 XT / 7800 XT]
  gfx: gfx1101
  gc_version: 11.0.3
  compute_units: 60
  shader_engines: 3
  l2_cache: 4 MiB
  l3_cache: 64 MiB
  vram: 17163091968
  vram_width: 256
  clock: 2254
  power_cap: 236

w7900:
  extends: rx7900xtx
  device_id: 0x7448
  revision: 0x00
  subsystem_vendor_id: 0x1002
  subsystem_id: 0x0e0d
  product: AMD Radeon PRO W7900
  pci_name: Navi 31 [Radeon Pro W7900]
  vram: 49136 MiB
  clock: 1760
  memory_clock: 1124
  power_cap: 241
  vbios: 113-D7070100-138

w7800:
  extends: w7900
  device_id: 0x745e
  product: AMD Radeon PRO W7800
  pci_name: Navi 31 [Radeon Pro W7800]
  compute_units: 70
  shader_engines: 5
  l3_cache: 64 MiB
  vram: 32752 MiB
  vram_width: 256

rx7600:
  extends: rx7800xt
  device_id: 0x7480
  revision: 0xcf
  product: AMD Radeon RX 7600
  pci_name: Navi 33 [Radeon RX 7600/7600 XT/7600M XT/7600S/7700S / PRO W7600]
  gfx: gfx1102
  gc_version: 11.0.2
  compute_units: 32
  shader_engines: 2
  l2_cache: 2 MiB
  l3_cache: 32 MiB
  vram: 8176 MiB
  vram_width: 128
  power_cap: 145

rx9070xt:
  vendor: amd
  device_id: 0x7550
  revision: 0xc0
  subsystem_vendor_id: 0x148c
  subsystem_id: 0x2435
  audio_id: 0xab40
  product: AMD Radeon RX 9070 XT
  pci_name: Navi 48 [Radeon RX 9070/9070 XT/9070 GRE]
  gfx: gfx1201
  gc_version: 12.0.1
  compute_units: 64
  shader_engines: 4
  shader_arrays: 2
  l2_cache: 8 MiB
  l3_cache: 64 MiB
  vram: 16368 MiB
  clock: 2400
  memory_clock: 1258
  power_cap: 304
  pcie_generation: 5
  vbios: 113-EXT109069-101

rx9060xt:
  extends: rx9070xt
  device_id: 0x7590
  product: AMD Radeon RX 9060 XT
  pci_name: Navi 44 [Radeon RX 9050 / 9060 XT]
  gfx: gfx1200
  gc_version: 12.0.0
  compute_units: 32
  shader_engines: 2
  l2_cache: 4 MiB
  l3_cache: 32 MiB
  vram_width: 128
  power_cap: 160

r9700:
  extends: rx9070xt
  device_id: 0x7551
  subsystem_vendor_id: 0x1002
  subsystem_id: 0x7551
  product: AMD Radeon AI PRO R9700
  pci_name: Navi 48 [Radeon AI PRO R9700]
  vram: 32752 MiB
  power_cap: 300

# ---- AMD integrated. `vram` is the carve-out, which firmware settings change.

strix-point:
  vendor: amd
  device_id: 0x150e
  revision: 0xc4
  pci_class: 0x0380
  audio_id: 0x1640
  integrated: true
  product: AMD Radeon 880M Graphics
  pci_name: Strix [Radeon 880M / 890M]
  gfx: gfx1150
  gc_version: 11.5.0
  compute_units: 12
  shader_arrays: 2
  l2_cache: 2 MiB
  vram: 512 MiB
  vram_type: LPDDR5
  vram_width: 128
  clock: 2900
  power_cap: 54
  vbios: 113-STRIXEMU-001
  kfd: {cu_per_simd_array: 8, fw_version: 32, capability: 553886336, sdma_fw_version: 14}

strix-halo:
  extends: strix-point
  device_id: 0x1586
  revision: 0xc1
  product: AMD Radeon 8060S Graphics
  pci_name: Strix Halo [Radeon Graphics / Radeon 8050S Graphics / Radeon 8060S Graphics]
  gfx: gfx1151
  gc_version: 11.5.1
  compute_units: 40
  shader_engines: 2
  l3_cache: 32 MiB
  vram_width: 256
  power_cap: 120
  vbios: 113-STRXLGEN-001
  kfd: {cu_per_simd_array: 10, capability: 671326848}

krackan:
  extends: strix-point
  device_id: 0x1114
  revision: 0xd2
  product: AMD Radeon 860M Graphics
  pci_name: Krackan [Radeon 840M / 860M Graphics]
  gfx: gfx1152
  gc_version: 11.5.2
  compute_units: 8
  l2_cache: 1 MiB
  vram_type: DDR5
  clock: 3000
  memory_clock: 2800
  kfd: {cu_per_simd_array: 4, fw_version: 15, capability: 671326848, sdma_fw_version: 12}

phoenix:
  extends: strix-point
  device_id: 0x15bf
  pci_class: 0x0300
  product: AMD Radeon 780M Graphics
  pci_name: Phoenix1
  gfx: gfx1103
  gc_version: 11.0.1
  clock: 2700
  vbios: 113-PHXGENERIC-001
  kfd: {cu_per_simd_array: 6}

raphael: # in every Ryzen 7000 desktop processor
  extends: strix-point
  device_id: 0x164e
  revision: 0xc1
  pci_class: 0x0300
  product: AMD Radeon Graphics
  pci_name: Raphael
  gfx: gfx1036
  gc_version: 10.3.6
  compute_units: 2
  shader_arrays: 1
  l1_cache: 16 KiB
  l2_cache: 256 KiB
  vram_type: DDR5
  clock: 2200
  vbios: 102-RAPHAEL-008
  kfd: {cu_per_simd_array: 2}
