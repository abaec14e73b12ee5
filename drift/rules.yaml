# Exceptions to drift's one default: numbers are compared by shape, and words as they are spelled.
# A new template or stand-in is checked without an entry here. Each vendor's folder adds to
# these sections in its drift.yaml, where `near` lists sizes that may be off by an eighth, since
# firmware and ECC keep back a part that differs from board to board.
#
# An entry is a path, a command, or a library and a question to it, then
# " # " and a key if it is about one value within it.
# "*" is any text and "{a,b}" either. The KFD nodes of CPUs are called nodes/cpu.
# N is the number that ends a folder's name.

# Facts of a model or of a device's place: both sides must say the same.
fixed:
  - "/sys/*/{vendor,device,class,current_compute_partition,current_memory_partition}"
  - "/sys/*/uevent # {PCI_CLASS,PCI_ID,PCI_SLOT_NAME,DEVNAME}"
  - "*/os-release # {ID,VERSION_ID}"
  - "{lspci*,uname,uname -m,uname -s,uname -sm}"
  - "lib* devices"

# Words that vary by nature.
free:
  - "/etc/{hostname,hosts,passwd,group,wsl.conf,debian_version,redhat-release}"
  - "*{os,lsb}-release # {PRETTY_NAME,VERSION,DISTRIB_DESCRIPTION,*_URL,BUILD_ID}"
  - "{/proc/cmdline,/proc/N/cgroup,/proc/self/cgroup,/proc/sys/kernel/osrelease,/run/*}"
  - "{/proc/cgroups,/sys/fs/cgroup/*}"
  - "/proc/cpuinfo # {model name,flags,Features,power management}"
  - "/sys/*/{power_state,power/control,power/runtime_status,driver_override,current_link_speed}"
  - "/sys/*/{vbios_version,serial_number,product_name,taint,power_dpm_*,available_*_partition}"
  - "{/sys/module/*/version,/sys/class/dmi/id/*,/sys/kernel/iommu_groups/N/type}"
  - "/sys/*/cpufreq/*{_governor,_cpus}"
  - "{uname -*,modinfo *}"
  - "*-smi * # *{name,Series,SKU,version,serial,part_number,timestamp}"
  - "lib* # *{name,version,serial,_date,_number,fru_id}"
  - "*-smi * # *{_date,_number,product_name,manufacturer_name}"

# Values whose shape one sample does not show. The live side must match the first that ours does.
patterns:
  "/sys/*{list,/online,/offline,/possible,/present,/has_cpu,/has_memory}": '[\d,-]*'
  "/sys/* # sibling_map": '[01](,[01])*'
  "/sys/*{_cpus,_siblings,_map,/cpumap}": '[0-9a-f,]+'
  "/sys/* # MODALIAS": '(pci:v[0-9A-F]{8}d[0-9A-F]{8}sv.*|platform:\S+)'
  "/sys/*/modalias": '(pci:v[0-9A-F]{8}d[0-9A-F]{8}sv.*|platform:\S+)'
  "/sys/* # PCI_SUBSYS_ID": '[0-9A-F]{4}:[0-9A-F]{4}'
  "/proc/cpuinfo # CPU *": '0x[0-9a-f]+'
  "/proc/modules # *": '\d+ (\d+|-) \S+ Live 0x[0-9a-f]+( \(\w+\))?'
  "/proc/version":
    - 'Linux version \S+-microsoft-standard-WSL2\S* \(.+\) #\d+.*'
    - 'Linux version \S+ \(.+\) #\d+.*'
  "lsmod # *": '\d+ +-?\d+( \S+)?'
  "ldconfig -p # *": '\(libc6,[^)]*\) => /\S+'

# Neither compared nor captured: what identifies a machine, and what differs with every install.
skipped:
  - "/sys/*/id/{*_serial,*_uuid,*_asset_tag}"
  - "{/lib,/sys/class/net,/sys/devices/virtual/net}{,/*}"

# Simulated so that the machine looks whole, and no real machine is bound to have it.
optional:
  - "/etc/{hostname,hosts,wsl.conf,lsb-release,modprobe.d}"
  - "{/usr/lib/modprobe.d,/run,/run/*,/dev/dri/by-path}"
  - "{/sys/class/dmi,/sys/devices/virtual/dmi,/sys/firmware,/sys/firmware/*,/sys/fs,/sys/fs/*}"
  - "{/proc/sys/fs/*,/proc/self,/proc/self/cgroup,/proc/cgroups}"
  - "/sys/devices/system/cpu/cpuN/cache/indexN"
  - "/sys/*/cache/indexN/{id,number_of_sets,ways_of_associativity,physical_line_partition}"
  - "/sys/devices/system/*/{die_cpus,cluster_cpus,cpu_capacity,cpufreq,cpufreq/*,hugepages,hugepages/*}"
  - "{/sys/kernel,/sys/kernel/*,/sys/*/iommu_group,/sys/bus/pci/slots,/sys/class/block,/sys/*/id/*}"
  - "/sys/module/*/{refcnt,holders/*}" # a kernel that cannot unload modules counts no users
  - "/sys/module/{ip_tables,x_tables,snd_hda_intel,ttm,gpu_sched}"
  - "/sys/bus/pci/drivers/{pcieport,snd_hda_intel}"
  - "{/proc/modules,lsmod} # {ip_tables,x_tables,snd_hda_intel,ttm,gpu_sched}"

# A kernel with no GPU driver may have been built without these.
optional_without_driver:
  - "{/proc/modules,/proc/driver,/sys/module,/sys/bus/pci,/sys/dev,/sys/devices/virtual,lsmod}"

# Paths by which programs reach a device's folder, wherever it lies. The first that the live side
# has names the folder in a report.
entrances:
  - /sys/bus/pci/devices/*
  - /sys/class/drm/card*/device
  - /sys/class/*/*
