# What `hunt` tries on the GPUs of every vendor. A vendor's own hunt.yaml has the same sections,
# and also `models`: the boards for a plain machine, of which the first that a program sees is used.
#
# A variation is a plain machine of three GPUs, with:
#   gpu            keys for its entry in `gpus`, such as another `count` or `model`
#   board          keys for that entry's model
#   before, after  other GPUs, which a program may count or not
#   machine        more keys for the description
# Its `kind` names what it varies, and `also` what changes with that. The first of a kind is tried
# first, so it should be the most telling one. `blind` lists the tools and library functions that see
# no GPU on it, so that a program which asks one of them may show none.

# A count that changes here is a finding.
must_not_matter:
  - {kind: cards, when: card numbers have gaps, gpu: {card: [1, 9, 17]}}
  - {kind: cards, when: there is no card0, gpu: {card: 1}}
  - {kind: cards, when: card numbers fall as PCI addresses rise, gpu: {card: [2, 1, 0]}}
  - {kind: cards, when: card numbers have two digits, gpu: {card: [41, 49, 57]}}
  - {kind: render nodes, when: render nodes have gaps, gpu: {render: [136, 144, 184]}}
  - {kind: render nodes, when: render nodes are in another order, gpu: {render: [130, 128, 129]}}
  - kind: PCI domains
    when: each GPU has a PCI domain of its own
    gpu: {pci: ["0001:00:00.0", "0002:00:00.0", "000f:00:00.0"]}
  - kind: PCI buses
    when: PCI buses are in falling order and hold letters
    gpu: {pci: ["0000:c7:00.0", "0000:8a:00.0", "0000:03:00.0"]}
  - kind: PCI buses
    when: GPUs share a PCI bus, as in a virtual machine
    gpu: {pci: ["0000:00:09.0", "0000:00:0a.0", "0000:00:1e.0"]}
  - {kind: BMC, when: there is a BMC, machine: {displays: [{model: aspeed, card: 3}]}}
  - {kind: BMC, also: [cards], when: a BMC is card0, machine: {displays: [aspeed]}}
  - kind: BMC
    also: [cards]
    when: a BMC lies between the GPUs
    machine: {displays: [{model: matrox, card: 1, pci: "0000:3a:00.0"}]}
  - kind: NUMA
    when: there are many NUMA nodes
    machine: {cpu: {sockets: 2, cores: 4, numa_nodes: 8}}
  - {kind: NUMA, when: there are two sockets, machine: {cpu: {sockets: 2, cores: 4, numa_nodes: 2}}}
  - {kind: OS, when: the OS is RHEL, machine: {os: rhel-9}}
  - {kind: OS, when: the OS is Arch, machine: {os: arch}}
  - {kind: OS, when: the OS is Debian, machine: {os: debian-12}}
  - {kind: OS, when: the OS is SLES, machine: {os: sles-15}}
  - {kind: container, when: it runs in Docker, machine: {container: docker, user: root}}
  - {kind: container, when: it runs in Kubernetes, machine: {container: kubernetes}}
  - {kind: container, when: it runs in Podman, machine: {container: podman}}
  - kind: many GPUs
    also: [cards, render nodes, NUMA, hwmon, PCI buses]
    when: there are many GPUs
    gpu: {count: 12}

# No single count is right here, so only a crash or a hang is a finding.
states:
  - {kind: withheld, when: a scheduler withholds a GPU, gpu: {granted: [false, true, false]}}
  - kind: withheld
    when: a container is given only some GPUs
    gpu: {granted: [true, false, true]}
    machine: {container: docker, user: root}
  - {kind: no driver, when: the driver is not loaded, gpu: {count: 1}, machine: {driver: not-loaded}}
  - {kind: no driver, when: the driver is absent, gpu: {count: 1}, machine: {driver: absent}}
  - {kind: lost, when: a GPU has fallen off the bus, gpu: {count: 2, state: [ok, lost]}}
  - {kind: lost, when: the only GPU has fallen off the bus, gpu: {count: 1, state: lost}}
  - {kind: access, when: the user is in no group, gpu: {count: 1}, machine: {user: {groups: []}}}
  - {kind: WSL, when: it runs under WSL 2, gpu: {count: 2}, machine: {platform: wsl2}}
  - {kind: other GPUs, when: there is one GPU, gpu: {count: 1}}
  - kind: other GPUs
    when: a GPU is busy with a process that is not in /proc
    gpu: {count: 1, state: busy}
  - {kind: other GPUs, when: the only display is a BMC, gpu: {count: 0}, machine: {displays: [aspeed]}}
  - {kind: OS, when: the processor is an Arm, gpu: {count: 1}, machine: {arch: aarch64}}

# A fault is tried on each path, tool or function that the program used and that one of its globs matches.
# One with a `source` has the rank `recorded`, unless it gives another.
faults:
  - tool: [lspci, lsmod, modinfo, dmesg, journalctl, mokutil, sudo]
    fault: absent
    rank: state
    source: Debian's and Ubuntu's container images have none of these
  - {tool: ["*"], fault: {fails: {exit: 1}}, rank: possible}
  - {tool: ["*"], fault: cut-off, rank: possible}
  - {tool: ["*"], fault: hung, rank: possible}
  - {function: ["*"], fault: NOT_SUPPORTED, rank: possible}
  - path: [/sys/*/numa_node]
    text: "-1\n"
    source: "Linux, Documentation/ABI/testing/sysfs-bus-pci: -1 if the node is unknown"
  - {path: [/sys/*, /proc/driver/*], fault: missing, rank: possible}
  - {path: [/sys/*, /proc/driver/*], fault: EIO, rank: possible}
  - {path: [/sys/*], text: "0\n", rank: possible}
  - {path: ["*"], fault: empty, rank: invented}
  - {path: ["*"], fault: garbage, rank: invented}
  - {path: ["*"], fault: denied, rank: invented}
