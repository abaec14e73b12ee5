# What a capture may read and keep. It opens no account, log, home folder or network setting.
# Each vendor's folder adds to these sections in its drift.yaml.

# Globs of folders, and of the names to read in each. A capture also reads whatever the templates
# make under /sys, so a new template needs no entry.
files:
  /sys/bus/pci/devices/* /sys/class/drm/card*/device: >
    vendor device class revision subsystem_vendor subsystem_device modalias uevent irq enable config
    resource numa_node local_cpu* *_link_speed *_link_width power_state power/control
    power/runtime_status boot_vga driver subsystem iommu_group physfn sriov_*vfs
  /sys/class/drm/*[0-9]: dev uevent subsystem status enabled
  /sys/class/drm/card*/device/hwmon/*: "[ct]*[0-9]_* [fip]*[0-9]* name uevent device subsystem"
  /sys/devices/system/cpu/cpu[0-9]*: online node[0-9]* topology/*
  /sys/devices/system/cpu/cpufreq/policy*: cpuinfo_m*_freq scaling_*_freq scaling_governor
  /sys/kernel/iommu_groups/*: type devices/*
  /sys/devices/system/node/node[0-9]*: cpu[0-9]* cpulist cpumap distance meminfo
  /sys/devices/system/cpu /sys/devices/system/node: online offline possible present kernel_max
  /proc: version cpuinfo meminfo cmdline modules sys/kernel/osrelease
  /etc /usr/lib: os-release

# Globs of the files that programs only look for. A capture keeps them empty, and does not read them.
emptied: []

# The names of files that are kept byte for byte, since they are not text.
binary_files: [config]

# The kernel's command line can hold addresses and secrets, so only words that match these regular
# expressions are kept, with their values.
boot_words:
  - 'BOOT_IMAGE|nomodeset|ro|rw|quiet|(modprobe\.|module_)blacklist'
  - '(intel_)?iommu|pci|pcie_\w+|numa_balancing|ttm\.\w+'

# Host and user names that are not scrubbed, as regular expressions. They identify nobody, and
# replacing them would break lines such as `ID=ubuntu`.
common_names:
  - '.?|\d+|root|user|admin|host|localhost|nobody|linux|kernel|default|builder|buildhost'
  - 'ubuntu|debian|fedora|centos|rocky|almalinux|redhat|suse|arch|archlinux|nixos|microsoft|wsl'
  - 'intel|cpu|gpu|pci|video|render|node|core|server|device|driver|system|vendor|version|memory'
  - 'simulated|tester'
