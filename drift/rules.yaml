# Exceptions to drift's one default: numbers are compared by shape, and words as they are spelled.
# A new template or stand-in is checked without an entry here.
#
# An entry is a path or a command, then " # " and a key if it is about one value within it.
# "*" is any text and "{a,b}" either. The KFD nodes of CPUs are called nodes/cpu.
# N is the number that ends a folder's name.

# Facts of a model or of a device's place: both sides must say the same.
fixed:
  - "/sys/*/{vendor,device,class,current_compute_partition,current_memory_partition}"
  - "/sys/*/uevent # {PCI_CLASS,PCI_ID,PCI_SLOT_NAME,DEVNAME}"
  - "/sys/*/ip_discovery/*/{hw_id,major,minor,revision}"
  - "/sys/*/nodes/cpu/gpu_id"
  - "/sys/*/nodes/cpu/properties # {simd_count,gfx_target_version}"
  - "/sys/*/nodes/N/properties # {gfx_target_version,vendor_id,device_id,location_id,domain}"
  - "/sys/*/nodes/N/properties # {drm_render_minor,cpu_cores_count,mem_banks_count,caches_count}"
  - "/sys/*/nodes/N/properties # {simd_count,simd_per_cu,wave_front_size,max_waves_per_simd}"
  - "/sys/*/nodes/N/properties # {array_count,simd_arrays_per_engine,cu_per_simd_array,num_xcc}"
  - "/sys/*/nodes/N/properties # {lds_size_in_kb,max_slots_scratch_cu,num_sdma_engines}"
  - "/sys/*/nodes/N/mem_banks/N/properties # heap_type"
  - "/proc/driver/nvidia/gpus/* # {Model,Bus Location}"
  - "*/os-release # {ID,VERSION_ID}"
  - "{lspci*,rocm_agent_enumerator,uname,uname -m,uname -s,uname -sm}"
  - "amd-smi * # *{.vendor_id,.device_id,.target_graphics_version,.num_compute_units}"
  - "rocm-smi * # *{Card Model,GFX Version}"
  - "rocminfo # GPU *: {Name,Chip ID,Compute Unit,Wavefront Size}"
  - "nvidia-smi * # *{.product_name,.product_architecture,.pci_device_id,attached_gpus}"
  - "nvidia-smi --query-gpu=name *"

# Sizes of a model. Firmware and ECC keep back a part that differs from board to board.
near:
  - "/sys/*/mem_info_vram_total"
  - "/sys/*/nodes/N/mem_banks/N/properties # size_in_bytes"
  - "rocm-smi * # *VRAM Total Memory (B)"
  - "nvidia-smi --query-gpu=memory.total *"

# Words that vary by nature.
free:
  - "/etc/{hostname,hosts,passwd,group,wsl.conf,debian_version,redhat-release}"
  - "*{os,lsb}-release # {PRETTY_NAME,VERSION,DISTRIB_DESCRIPTION,*_URL,BUILD_ID}"
  - "{/proc/cmdline,/proc/N/cgroup,/proc/sys/kernel/osrelease,/run/*}"
  - "/proc/cpuinfo # {model name,flags,Features,power management}"
  - "/proc/driver/nvidia/gpus/* # {Video BIOS,Bus Type,GPU Firmware}"
  - "/proc/driver/nvidia/version # GCC version"
  - "/sys/*/{power_state,power/control,power/runtime_status,driver_override,current_link_speed}"
  - "/sys/*/{vbios_version,serial_number,product_name,taint,power_dpm_*,available_*_partition}"
  - "{/sys/*/nodes/N/name,/sys/class/dmi/id/*,/sys/*/pp_num_states,/proc/sys/fs/*}"
  - "/sys/module/*/version"
  - "/opt/rocm*/.info/version"
  - "{uname -*,modinfo *,amd-smi version*}"
  - "rocminfo # {CPU *Name,*Marketing Name,*Uuid}"
  - "{amd-smi,rocm-smi,nvidia-smi} * # *{name,Series,SKU,version,serial,part_number,timestamp}"
  - "{amd-smi,rocm-smi,nvidia-smi} * # *{_date,_number,product_name,manufacturer_name}"

# Values whose shape one sample does not show. The live side must match the first that ours does.
patterns:
  "/sys/*{list,/online,/offline,/possible,/present,/has_cpu,/has_memory}": '[\d,-]*'
  "/sys/* # sibling_map": '[01](,[01])*'
  "/sys/*{_cpus,_siblings,_map,/cpumap}": '[0-9a-f,]+'
  "/sys/*/unique_id": '[0-9a-f]{16}'
  "/sys/*/pp_dpm_pcie": '\d+: [\d.]+GT/s, x\d+( \d+Mhz)?( \*)?'
  "/sys/*/pp_dpm_*": '(\d+|S): \d+Mhz( \*)?'
  "/sys/* # MODALIAS": '(pci:v[0-9A-F]{8}d[0-9A-F]{8}sv.*|platform:\S+)'
  "/sys/*/modalias": '(pci:v[0-9A-F]{8}d[0-9A-F]{8}sv.*|platform:\S+)'
  "/sys/* # PCI_SUBSYS_ID": '[0-9A-F]{4}:[0-9A-F]{4}'
  "/proc/cpuinfo # CPU *": '0x[0-9a-f]+'
  "/proc/modules # *": '\d+ \d+ \S+ Live 0x[0-9a-f]+( \(\w+\))?'
  "/proc/driver/nvidia/version # NVRM version": 'NVIDIA UNIX .*Kernel Module.*  \d[\d.]+  .*'
  "/proc/version":
    - 'Linux version \S+-microsoft-standard-WSL2\S* \(.+\) #\d+.*'
    - 'Linux version \S+ \(.+\) #\d+.*'
  "nvidia-smi * # *.pci_{bus,device,domain,sub_system_id,*_class}": '[0-9A-F]+'
  "lsmod # *": '\d+ +\d+( \S+)?'
  "ldconfig -p # *": '\(libc6,[^)]*\) => /\S+'

# Scenery: simulated so that the machine looks whole, and no real machine is bound to have it.
optional:
  - "/etc/{hostname,hosts,wsl.conf,lsb-release,modprobe.d}"
  - "{/usr/lib/modprobe.d,/run,/run/*,/dev/dri/by-path,/dev/nvidia-*}"
  - "{/sys/class/dmi,/sys/devices/virtual/dmi,/sys/firmware,/sys/firmware/*,/sys/fs,/sys/fs/*}"
  - "/proc/sys/fs/*"
  - "/sys/dev/char/235:0" # the kernel picks KFD's major number at boot
  - "/proc/driver/nvidia/capabilities/*/gi*" # and the driver a MIG instance's
  - "/proc/driver/nvidia/gpus/* # GPU Firmware" # the closed module may load none
  - "/sys/devices/system/cpu/cpuN/cache/indexN"
  - "/sys/module/{ip_tables,x_tables,snd_hda_intel,ttm,gpu_sched,amdxcp,amdttm,amd_sched,amdkcl}"
  - "/sys/bus/pci/drivers/{pcieport,snd_hda_intel}"
  - "{/proc/modules,lsmod} # {ip_tables,x_tables,snd_hda_intel,ttm,gpu_sched,amdxcp,amdttm,amd_sched,amdkcl}"
  - "nvidia-smi # *No running processes found*"

# A kernel with no GPU driver may have been built without these.
optional_without_driver:
  - "{/proc/modules,/proc/driver,/sys/class/drm,/sys/module,/sys/bus/pci,/sys/dev,/sys/devices/virtual,lsmod}"
