# AMD's additions to drift/rules.yaml and drift/allowed.yaml, which explain the sections.

fixed:
  - "/sys/*/ip_discovery/*/{hw_id,major,minor,revision}"
  - "/sys/*/nodes/cpu/gpu_id"
  - "/sys/*/nodes/cpu/properties # {simd_count,gfx_target_version}"
  - "/sys/*/nodes/N/properties # {gfx_target_version,vendor_id,device_id,location_id,domain}"
  - "/sys/*/nodes/N/properties # {drm_render_minor,cpu_cores_count,mem_banks_count,caches_count}"
  - "/sys/*/nodes/N/properties # {simd_count,simd_per_cu,wave_front_size,max_waves_per_simd}"
  - "/sys/*/nodes/N/properties # {array_count,simd_arrays_per_engine,cu_per_simd_array,num_xcc}"
  - "/sys/*/nodes/N/properties # {lds_size_in_kb,max_slots_scratch_cu,num_sdma_engines}"
  - "/sys/*/nodes/N/mem_banks/N/properties # heap_type"
  - "rocm_agent_enumerator"
  - "amd-smi * # *{.vendor_id,.device_id,.target_graphics_version,.num_compute_units}"
  - "rocm-smi * # *{Card Model,GFX Version}"
  - "rocminfo # GPU *: {Name,Chip ID,Compute Unit,Wavefront Size}"
  - "libamd_smi {amdsmi_init,amdsmi_get_{socket,processor}_handles}"
  - "libamd_smi * # {vendor_id,device_id,target_graphics_version,num_of_compute_units}"

near:
  - "/sys/*/mem_info_vram_total"
  - "/sys/*/nodes/N/mem_banks/N/properties # size_in_bytes"
  - "rocm-smi * # *VRAM Total Memory (B)"
  - "libamd_smi * # {vram_total,vram_size,vram_size_mb}"
  - "libamd_smi amdsmi_get_gpu_memory_total vram * # total"

free:
  - "{/sys/*/nodes/N/name,/sys/*/pp_num_states,/proc/sys/fs/*}"
  - "/sys/*/{gpu_metrics,mem_info_vram_vendor,product_number,pp_od_clk_voltage,pp_power_profile_mode}"
  - "/sys/*/ras/*" # later drivers add lines
  - "/opt/rocm*/.info/version"
  - "amd-smi version*"
  - "rocminfo # {CPU *Name,*Marketing Name,*Uuid}"
  - "libamd_smi * # hip_uuid"

patterns:
  "/sys/*/unique_id": '[0-9a-f]{16}'
  "/sys/*/pp_dpm_pcie": '\d+: [\d.]+GT/s, x\d+( \d+Mhz)?( \*)?'
  "/sys/*/pp_dpm_*": '(\d+|S): \d+Mhz( \*)?'

optional:
  # Boards, kernels and module parameters differ in which of these there are.
  - "/sys/*/{gpu_metrics,mem_info_vram_vendor,product_number,xgmi_error,xgmi_physical_id,ras,ras/*}"
  - "/sys/*/pp_{dpm_fclk,dpm_dcefclk,od_clk_voltage,sclk_od,mclk_od,power_profile_mode}"
  - "/sys/*/{asd,rlc,smc,vcn,sos,me,pfp,ce,mec2,sdma2,imu,mes,mes_kiq,ta_*}_fw_version"
  - "/sys/dev/char/235:0" # the kernel picks KFD's major number at boot
  - "/sys/module/{amdxcp,amdttm,amd_sched,amdkcl}"
  - "{/proc/modules,lsmod} # {amdxcp,amdttm,amd_sched,amdkcl}"
  - "/opt/rocm*/lib/rocblas*" # an install may lack rocBLAS, and its builds differ in their targets

entrances: [/sys/class/kfd/*, /opt/rocm]

files:
  /sys/class/kfd/kfd: dev uevent topology/generation_id topology/system_properties
  /sys/class/kfd/kfd/topology/nodes/*: >
    name gpu_id properties */[0-9]*/properties mem_banks/*/used_memory
    caches io_links p2p_links mem_banks perf
  /sys/class/drm/card*/device: >
    vbios_version product_name product_number serial_number unique_id mem_info_* *_busy_percent
    power_dpm_* pp_dpm_* pp_cur_state pp_num_states pp_features pp_od_clk_voltage
    pp_power_profile_mode gpu_od/*/* *_partition xgmi_device_id xgmi_physical_id xgmi_hive_info
    xgmi_hive_info/xgmi_hive_id fw_version/* pcie_replay_count ip_discovery/die/*/*
    ip_discovery/die/*/[0-9]*/*/* gpu_metrics ras/features ras/*_err_count
  /sys/module/amdgpu: initstate version srcversion refcnt coresize taint
  /opt/rocm-*: .info/version lib/rocblas/library/TensileLibrary_lazy_gfx*.dat

emptied: ["/opt/rocm*/lib/rocblas/*"]

# Files that hold one id and no label, with the id's base. 0 is a serial that is text.
id_files: {unique_id: 16, xgmi_device_id: 10, xgmi_hive_id: 10, serial_number: 0}

binary_files: [gpu_metrics]

boot_words: [amd_iommu, '(amdgpu|amdttm|radeon)\.\w+']

common_names: ['amd|amdgpu|radeon|instinct|rocm|mi\d+\w?|gfx\w+']
