# NVIDIA's GPUs. docs/machines.md explains the keys; a row may extend an earlier one.
# Ids and PCI names are those of pci.ids. docs/machines.md says which other figures are exact.

t4:
  vendor: nvidia
  device_id: 0x1eb8
  revision: 0xa1
  subsystem_id: 0x12a2
  pci_class: 0x0302
  product: Tesla T4
  pci_name: TU104GL [Tesla T4]
  architecture: Turing
  compute_capability: "7.5"
  multiprocessors: 40
  l2_cache: 4 MiB
  vram: 15360 MiB
  vram_reserved: 388 MiB
  clock: 1590
  memory_clock: 5001
  power_cap: 70
  pcie_generation: 3
  vbios: 90.04.84.00.06

a100:
  vendor: nvidia
  device_id: 0x20b2
  revision: 0xa1
  subsystem_id: 0x147f
  pci_class: 0x0302
  product: NVIDIA A100-SXM4-80GB
  pci_name: GA100 [A100 SXM4 80GB]
  architecture: Ampere
  compute_capability: "8.0"
  multiprocessors: 108
  l2_cache: 40 MiB
  vram: 81920 MiB
  vram_reserved: 869 MiB
  vram_type: HBM
  vram_width: 5120
  clock: 1410
  memory_clock: 1593
  power_cap: 400
  vbios: 92.00.36.00.02
  mig_profiles: # memory, multiprocessors
    1g.10gb: [9728 MiB, 14]
    1g.20gb: [19968 MiB, 14]
    2g.20gb: [19968 MiB, 28]
    3g.40gb: [40192 MiB, 42]
    4g.40gb: [40192 MiB, 56]
    7g.80gb: [80896 MiB, 98]

a100-40gb:
  extends: a100
  device_id: 0x20b0
  subsystem_id: 0x134f
  product: NVIDIA A100-SXM4-40GB
  pci_name: GA100 [A100 SXM4 40GB]
  vram: 40960 MiB
  vram_reserved: 620 MiB
  memory_clock: 1215
  mig_profiles:
    1g.5gb: [4864 MiB, 14]
    1g.10gb: [9856 MiB, 14]
    2g.10gb: [9856 MiB, 28]
    3g.20gb: [19968 MiB, 42]
    4g.20gb: [19968 MiB, 56]
    7g.40gb: [40192 MiB, 98]

h100:
  extends: a100
  device_id: 0x2330
  subsystem_id: 0x16c1
  product: NVIDIA H100 80GB HBM3
  pci_name: GH100 [H100 SXM5 80GB]
  architecture: Hopper
  compute_capability: "9.0"
  multiprocessors: 132
  l2_cache: 50 MiB
  vram: 81559 MiB
  vram_reserved: 479 MiB
  clock: 1980
  memory_clock: 2619
  power_cap: 700
  pcie_generation: 5
  vbios: 96.00.A5.00.01
  mig_profiles:
    1g.10gb: [9984 MiB, 16]
    1g.20gb: [20096 MiB, 26]
    2g.20gb: [20096 MiB, 32]
    3g.40gb: [40448 MiB, 60]
    4g.40gb: [40448 MiB, 64]
    7g.80gb: [80896 MiB, 132]

h200:
  extends: h100
  device_id: 0x2335
  subsystem_id: 0x18be
  product: NVIDIA H200
  pci_name: GH100 [H200 SXM 141GB]
  vram: 143771 MiB
  vram_reserved: 615 MiB
  vram_width: 6016
  memory_clock: 3201
  mig_profiles:
    1g.18gb: [16384 MiB, 16]
    1g.35gb: [33280 MiB, 26]
    2g.35gb: [33280 MiB, 32]
    3g.71gb: [71424 MiB, 60]
    4g.71gb: [71424 MiB, 64]
    7g.141gb: [143360 MiB, 132]

l40s:
  vendor: nvidia
  device_id: 0x26b9
  revision: 0xa1
  subsystem_id: 0x1851
  pci_class: 0x0302
  product: NVIDIA L40S
  pci_name: AD102GL [L40S]
  architecture: Ada Lovelace
  compute_capability: "8.9"
  multiprocessors: 142
  l2_cache: 96 MiB
  vram: 46068 MiB
  vram_reserved: 609 MiB
  vram_width: 384
  clock: 2520
  memory_clock: 9001
  power_cap: 350
  vbios: 95.02.66.00.02

rtx4080-super:
  extends: l40s
  device_id: 0x2702
  subsystem_vendor_id: 0x1462
  subsystem_id: 0x5110
  pci_class: 0x0300
  audio_id: 0x22bb
  product: NVIDIA GeForce RTX 4080 SUPER
  pci_name: AD103 [GeForce RTX 4080 SUPER]
  multiprocessors: 80
  l2_cache: 64 MiB
  vram: 16376 MiB
  vram_reserved: 434 MiB
  vram_width: 256
  clock: 3165
  memory_clock: 11501
  power_cap: 320
  vbios: 95.03.44.00.B2

rtx4050-laptop:
  extends: rtx4080-super
  device_id: 0x28a1
  subsystem_vendor_id: 0x1558
  subsystem_id: 0x0353
  audio_id: 0x22be
  product: NVIDIA GeForce RTX 4050 Laptop GPU
  pci_name: AD107M [GeForce RTX 4050 Max-Q / Mobile]
  multiprocessors: 20
  l2_cache: 24 MiB
  vram: 6 GiB
  vram_width: 96
  clock: 2370
  memory_clock: 8001
  power_cap: 115

rtx4090:
  extends: rtx4080-super
  device_id: 0x2684
  audio_id: 0x22ba
  product: NVIDIA GeForce RTX 4090
  pci_name: AD102 [GeForce RTX 4090]
  multiprocessors: 128
  l2_cache: 72 MiB
  vram: 24564 MiB
  vram_width: 384
  clock: 3105
  memory_clock: 10501
  power_cap: 450
  vbios: 95.02.18.80.5F

v100:
  extends: a100
  device_id: 0x1db5
  subsystem_id: 0x1249
  product: Tesla V100-SXM2-32GB
  pci_name: GV100GL [Tesla V100 SXM2 32GB]
  architecture: Volta
  compute_capability: "7.0"
  multiprocessors: 80
  l2_cache: 6 MiB
  vram: 32768 MiB
  vram_reserved: 267 MiB
  vram_width: 4096
  clock: 1530
  memory_clock: 877
  power_cap: 300
  pcie_generation: 3
  vbios: 88.00.80.00.01
  mig_profiles: {}

a100-pcie:
  extends: a100
  device_id: 0x20b5
  subsystem_id: 0x1533
  product: NVIDIA A100 80GB PCIe
  pci_name: GA100 [A100 PCIe 80GB]
  memory_clock: 1512
  power_cap: 300

a100-vgpu: # an eighth of an A100's memory, as its guest sees it
  extends: a100
  device_id: 0x20b5
  product: GRID A100D-10C
  pci_name: GA100 [A100 PCIe 80GB]
  virtual_function: true
  vram: 10240 MiB
  vram_reserved: 1024 MiB
  vbios: 00.00.00.00.00
  mig_profiles: {}

a30:
  extends: a100
  device_id: 0x20b7
  subsystem_id: 0x1532
  product: NVIDIA A30
  pci_name: GA100GL [A30 PCIe]
  multiprocessors: 56
  l2_cache: 24 MiB
  vram: 24576 MiB
  vram_reserved: 324 MiB
  vram_width: 3072
  clock: 1440
  memory_clock: 1215
  power_cap: 165
  mig_profiles:
    1g.6gb: [5952 MiB, 14]
    2g.12gb: [11968 MiB, 28]
    4g.24gb: [24064 MiB, 56]

a10:
  extends: l40s
  device_id: 0x2236
  subsystem_id: 0x1482
  product: NVIDIA A10
  pci_name: GA102GL [A10]
  architecture: Ampere
  compute_capability: "8.6"
  multiprocessors: 72
  l2_cache: 6 MiB
  vram: 23028 MiB
  vram_reserved: 435 MiB
  clock: 1695
  memory_clock: 6251
  power_cap: 150
  vbios: 94.02.5C.00.04

a16:
  extends: a10
  device_id: 0x25b6
  subsystem_id: 0x14a9
  product: NVIDIA A16
  pci_name: GA107GL [A2 / A16]
  devices_per_board: 4
  multiprocessors: 10
  l2_cache: 2 MiB
  vram: 15356 MiB
  vram_reserved: 265 MiB
  vram_width: 128
  clock: 1755
  power_cap: 62

a40:
  extends: a10
  device_id: 0x2235
  subsystem_id: 0x145a
  product: NVIDIA A40
  pci_name: GA102GL [A40]
  multiprocessors: 84
  vram: 46068 MiB
  vram_reserved: 576 MiB
  clock: 1740
  memory_clock: 7251
  power_cap: 300

l4:
  extends: l40s
  device_id: 0x27b8
  subsystem_id: 0x16ca
  product: NVIDIA L4
  pci_name: AD104GL [L4]
  multiprocessors: 58
  l2_cache: 48 MiB
  vram: 23034 MiB
  vram_reserved: 470 MiB
  vram_width: 192
  clock: 2040
  memory_clock: 6251
  power_cap: 72
  vbios: 95.04.29.00.06

h100-pcie:
  extends: h100
  device_id: 0x2331
  subsystem_id: 0x1626
  product: NVIDIA H100 PCIe
  pci_name: GH100 [H100 PCIe]
  multiprocessors: 114
  clock: 1755
  memory_clock: 1593
  power_cap: 350
  mig_profiles:
    1g.10gb: [9984 MiB, 14]
    1g.20gb: [20096 MiB, 14]
    2g.20gb: [20096 MiB, 30]
    3g.40gb: [40448 MiB, 46]
    4g.40gb: [40448 MiB, 62]
    7g.80gb: [80896 MiB, 114]

h100-nvl:
  extends: h100
  device_id: 0x2321
  subsystem_id: 0x1839
  product: NVIDIA H100 NVL
  pci_name: GH100 [H100L 94GB]
  vram: 95830 MiB
  vram_width: 6144
  clock: 1785
  power_cap: 400
  mig_profiles:
    1g.12gb: [11008 MiB, 16]
    1g.24gb: [22144 MiB, 26]
    2g.24gb: [22144 MiB, 32]
    3g.47gb: [47488 MiB, 60]
    4g.47gb: [47488 MiB, 64]
    7g.94gb: [95232 MiB, 132]

h200-nvl:
  extends: h200
  device_id: 0x233b
  subsystem_id: 0x1996
  product: NVIDIA H200 NVL
  pci_name: GH100 [H200 NVL]
  clock: 1785
  power_cap: 600

gh200:
  extends: h100
  device_id: 0x2342
  subsystem_id: 0x1809
  product: NVIDIA GH200 480GB
  pci_name: GH100 [GH200 120GB / 480GB]
  vram: 97871 MiB
  vram_reserved: 590 MiB
  vram_width: 6144
  power_cap: 900
  mig_profiles:
    1g.12gb: [11264 MiB, 16]
    1g.24gb: [23552 MiB, 26]
    2g.24gb: [23552 MiB, 32]
    3g.48gb: [47616 MiB, 60]
    4g.48gb: [47616 MiB, 64]
    7g.96gb: [95232 MiB, 132]

b200:
  extends: h100
  device_id: 0x2901
  subsystem_id: 0x1999
  product: NVIDIA B200
  pci_name: GB100 [B200]
  architecture: Blackwell
  compute_capability: "10.0"
  multiprocessors: 148
  vram: 183359 MiB
  vram_reserved: 727 MiB
  vram_width: 7680
  clock: 1965
  memory_clock: 3996
  power_cap: 1000
  vbios: 97.00.88.00.0F
  mig_profiles:
    1g.23gb: [20992 MiB, 18]
    1g.45gb: [45312 MiB, 30]
    2g.45gb: [45312 MiB, 36]
    3g.90gb: [91136 MiB, 70]
    4g.90gb: [91136 MiB, 72]
    7g.180gb: [182272 MiB, 148]

gb200:
  extends: b200
  device_id: 0x2941
  subsystem_id: 0x2046
  product: NVIDIA GB200
  pci_name: GB100 [HGX GB200]
  multiprocessors: 152
  vram: 189471 MiB
  clock: 2062
  power_cap: 1200
  mig_profiles:
    1g.23gb: [22528 MiB, 18]
    1g.47gb: [46592 MiB, 32]
    2g.47gb: [46592 MiB, 38]
    3g.93gb: [93696 MiB, 72]
    4g.93gb: [93696 MiB, 76]
    7g.186gb: [188416 MiB, 152]

b300:
  extends: b200
  device_id: 0x3182
  subsystem_id: 0x20e6
  product: NVIDIA B300 SXM6 AC
  pci_name: GB110 [B300 SXM6 AC]
  compute_capability: "10.3"
  vram: 275040 MiB
  clock: 2032
  power_cap: 1100
  pcie_generation: 6
  mig_profiles:
    1g.34gb: [31744 MiB, 18]
    1g.67gb: [68096 MiB, 30]
    2g.67gb: [68096 MiB, 36]
    3g.135gb: [136704 MiB, 70]
    4g.135gb: [136704 MiB, 72]
    7g.269gb: [273664 MiB, 148]

rtx-pro-6000-server:
  extends: l40s
  device_id: 0x2bb5
  subsystem_id: 0x204e
  product: NVIDIA RTX PRO 6000 Blackwell Server Edition
  pci_name: GB202GL [RTX PRO 6000 Blackwell Server Edition]
  architecture: Blackwell
  compute_capability: "12.0"
  multiprocessors: 188
  l2_cache: 128 MiB
  vram: 97887 MiB
  vram_reserved: 638 MiB
  vram_type: GDDR7
  vram_width: 512
  clock: 2430
  memory_clock: 12481
  power_cap: 600
  pcie_generation: 5
  vbios: 98.02.81.00.01
  mig_profiles:
    1g.24gb: [24192 MiB, 46]
    2g.48gb: [48512 MiB, 94]
    4g.96gb: [97152 MiB, 188]

rtx-pro-6000:
  extends: rtx-pro-6000-server
  device_id: 0x2bb1
  subsystem_id: 0x204b
  pci_class: 0x0300
  audio_id: 0x22e8
  product: NVIDIA RTX PRO 6000 Blackwell Workstation Edition
  pci_name: GB202GL [RTX PRO 6000 Blackwell Workstation Edition]
  clock: 3090
  memory_clock: 14001

rtx-a6000:
  extends: a40
  device_id: 0x2230
  subsystem_id: 0x1459
  pci_class: 0x0300
  audio_id: 0x1aef
  product: NVIDIA RTX A6000
  pci_name: GA102GL [RTX A6000]
  vram: 49140 MiB
  clock: 2100
  memory_clock: 8001

rtx6000-ada:
  extends: l40s
  device_id: 0x26b1
  subsystem_id: 0x16a1
  pci_class: 0x0300
  audio_id: 0x22ba
  product: NVIDIA RTX 6000 Ada Generation
  pci_name: AD102GL [RTX 6000 Ada Generation]
  vram: 49140 MiB
  clock: 3105
  memory_clock: 10001
  power_cap: 300

rtx4000-sff-ada:
  extends: rtx6000-ada
  device_id: 0x27b0
  subsystem_id: 0x16fa
  audio_id: 0x22bc
  product: NVIDIA RTX 4000 SFF Ada Generation
  pci_name: AD104GL [RTX 4000 SFF Ada Generation]
  multiprocessors: 48
  l2_cache: 48 MiB
  vram: 20475 MiB
  vram_reserved: 460 MiB
  vram_width: 160
  memory_clock: 7001
  power_cap: 70

rtx2080-super:
  extends: rtx4090
  device_id: 0x1e81
  audio_id: 0x10f8
  product: NVIDIA GeForce RTX 2080 SUPER
  pci_name: TU104 [GeForce RTX 2080 SUPER]
  architecture: Turing
  compute_capability: "7.5"
  multiprocessors: 48
  l2_cache: 4 MiB
  vram: 8192 MiB
  vram_width: 256
  clock: 2100
  memory_clock: 7751
  power_cap: 250
  pcie_generation: 3

rtx3090:
  extends: rtx4090
  device_id: 0x2204
  audio_id: 0x1aef
  product: NVIDIA GeForce RTX 3090
  pci_name: GA102 [GeForce RTX 3090]
  architecture: Ampere
  compute_capability: "8.6"
  multiprocessors: 82
  l2_cache: 6 MiB
  vram: 24576 MiB
  clock: 2100
  memory_clock: 9751
  power_cap: 350

rtx3060:
  extends: rtx3090
  device_id: 0x2504
  audio_id: 0x228e
  product: NVIDIA GeForce RTX 3060
  pci_name: GA106 [GeForce RTX 3060 Lite Hash Rate]
  multiprocessors: 28
  l2_cache: 3 MiB
  vram: 12288 MiB
  vram_width: 192
  memory_clock: 7501
  power_cap: 170

rtx4070:
  extends: rtx4090
  device_id: 0x2786
  audio_id: 0x22bc
  product: NVIDIA GeForce RTX 4070
  pci_name: AD104 [GeForce RTX 4070]
  multiprocessors: 46
  l2_cache: 36 MiB
  vram: 12282 MiB
  vram_width: 192
  power_cap: 200

rtx4060:
  extends: rtx4090
  device_id: 0x2882
  audio_id: 0x22be
  product: NVIDIA GeForce RTX 4060
  pci_name: AD107 [GeForce RTX 4060]
  multiprocessors: 24
  l2_cache: 24 MiB
  vram: 8188 MiB
  vram_width: 128
  memory_clock: 8501
  power_cap: 115

rtx5090:
  extends: rtx4090
  device_id: 0x2b85
  audio_id: 0x22e8
  product: NVIDIA GeForce RTX 5090
  pci_name: GB202 [GeForce RTX 5090]
  architecture: Blackwell
  compute_capability: "12.0"
  multiprocessors: 170
  l2_cache: 96 MiB
  vram: 32607 MiB
  vram_reserved: 500 MiB
  vram_type: GDDR7
  vram_width: 512
  clock: 3090
  memory_clock: 14001
  power_cap: 575
  pcie_generation: 5
  vbios: 98.02.2E.00.03

rtx5080:
  extends: rtx5090
  device_id: 0x2c02
  audio_id: 0x22e9
  product: NVIDIA GeForce RTX 5080
  pci_name: GB203 [GeForce RTX 5080]
  multiprocessors: 84
  l2_cache: 64 MiB
  vram: 16303 MiB
  vram_width: 256
  memory_clock: 15001
  power_cap: 360

rtx5070-ti:
  extends: rtx5080
  device_id: 0x2c05
  product: NVIDIA GeForce RTX 5070 Ti
  pci_name: GB203 [GeForce RTX 5070 Ti]
  multiprocessors: 70
  l2_cache: 48 MiB
  memory_clock: 14001
  power_cap: 300

rtx5070:
  extends: rtx5090
  device_id: 0x2f04
  audio_id: 0x2f80
  product: NVIDIA GeForce RTX 5070
  pci_name: GB205 [GeForce RTX 5070]
  multiprocessors: 48
  l2_cache: 48 MiB
  vram: 12227 MiB
  vram_width: 192
  power_cap: 250

rtx5060-ti:
  extends: rtx5090
  device_id: 0x2d04
  audio_id: 0x22eb
  product: NVIDIA GeForce RTX 5060 Ti
  pci_name: GB206 [GeForce RTX 5060 Ti]
  multiprocessors: 36
  l2_cache: 32 MiB
  vram: 16311 MiB
  vram_width: 128
  power_cap: 180

gb10: # shares the system's memory, and reports no figure for it
  vendor: nvidia
  device_id: 0x2e12
  revision: 0xa1
  integrated: true
  product: NVIDIA GB10
  pci_name: GB20B [GB10]
  architecture: Blackwell
  compute_capability: "12.1"
  multiprocessors: 48
  l2_cache: 24 MiB
  vram: 0
  vram_type: LPDDR5
  clock: 3003
  power_cap: 140
  vbios: 9A.0B.0F.00.1D

orin: # of a Jetson AGX Orin. It is not on PCI, so it has no id.
  vendor: nvidia
  device_id: 0
  platform_device: 17000000.gpu
  compatible: nvidia,ga10b
  integrated: true
  product: Orin (nvgpu)
  architecture: Ampere
  compute_capability: "8.7"
  multiprocessors: 16
  vram: 0
  vram_type: LPDDR5
  clock: 1300
  memory_clock: 3200
  power_cap: 60
