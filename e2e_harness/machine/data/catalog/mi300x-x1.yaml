# One MI300X, of PCI class 1200. Breaks searches for VGA or 3D, and gfx943 guessed from the IP version.
os: ubuntu-24.04
kernel: 6.8.0-45-generic
cpu: {cores: 24}
memory: 256 GiB
driver: {amd: {version: 6.12.12}}
gpus: [mi300x]
rocm: 6.4.1
