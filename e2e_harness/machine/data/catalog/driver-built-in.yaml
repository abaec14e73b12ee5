# An RX 7900 XTX with amdgpu built into the kernel. Breaks code that looks for it in the module list.
extends: driver-in-tree
os: arch
kernel: null
driver: built-in
