# Written by `e2e-harness lanes generate`. Change the lanes and run that again.
self-hosted-runner:
  labels:
    - linux
    - mi300x
    - mi350p
    - multi-gpu
    - native
    - r9700
    - self-hosted
    - strix-halo
    - w7900
    - windows
    - wsl
