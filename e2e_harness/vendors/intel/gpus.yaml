# Intel's GPUs. docs/machines.md explains the keys; a row may extend an earlier one.
# Ids and PCI names are those of pci.ids. Sizes are nominal, since no file gives them.

# ---- Discrete

arc-a380:
  vendor: intel
  device_id: 0x56a5
  revision: 0x05
  product: Intel(R) Arc(TM) A380 Graphics
  pci_name: DG2 [Arc A380]
  vram: 6 GiB
  vram_width: 96
  clock: 2450
  power_cap: 55

arc-a580:
  extends: arc-a380
  device_id: 0x56a2
  revision: 0x08
  product: Intel(R) Arc(TM) A580 Graphics
  pci_name: DG2 [Arc A580]
  vram: 8 GiB
  vram_width: 256
  clock: 2400
  power_cap: 185

arc-a770:
  extends: arc-a580
  device_id: 0x56a0
  product: Intel(R) Arc(TM) A770 Graphics
  pci_name: DG2 [Arc A770]
  vram: 16 GiB
  power_cap: 190

arc-b580:
  vendor: intel
  device_id: 0xe20b
  subsystem_id: 0x1100
  product: Intel(R) Arc(TM) B580 Graphics
  pci_name: Battlemage G21 [Arc B580]
  vram: 12 GiB
  vram_width: 192
  clock: 2850
  power_cap: 190

# ---- Integrated

tiger-lake:
  vendor: intel
  device_id: 0x9a49
  revision: 0x01
  product: Intel(R) Iris(R) Xe Graphics
  pci_name: TigerLake-LP GT2 [Iris Xe Graphics]
  integrated: true
  vram: 0
  clock: 1300
  power_cap: 0

raptor-lake:
  extends: tiger-lake
  device_id: 0xa788
  revision: 0x04
  product: Intel(R) UHD Graphics
  pci_name: Raptor Lake-S UHD Graphics
  clock: 1650

lunar-lake:
  extends: tiger-lake
  device_id: 0x64a0
  revision: 0x04
  product: Intel(R) Arc(TM) Graphics
  pci_name: Core Ultra 200V Series Processors Arc Graphics 130V/140V GPU
  clock: 1950
