@requires-os:linux @requires-namespaces
Feature: NUMA nodes and control groups
  The host's lscpu, lstopo, findmnt and Node.js read what a program may really use.

  @id:shape-27 @requires-program:lscpu @requires-program:lstopo-no-graphics
  Scenario: NUMA nodes with no CPU
    Given the simulated machine "gh200"
    When I run `lscpu`
    Then the stdout should match "NUMA node\(s\): +9\n"
    And the stdout should have 1 line matching "^NUMA node\d CPU\(s\): +\d"
    And the stdout should match "NUMA node0 CPU\(s\): +0-71\n"
    # hwloc leaves out a node that NVIDIA's driver says is a GPU's memory.
    When I run `lstopo-no-graphics`
    Then the stdout should contain "Machine (480GB total)"
    When I run `nvidia-smi topo -m`
    Then the stdout should match "GPU0\t X \t0-71\t0\t\t1\n"

  @requires-program:lscpu
  Scenario: NUMA nodes with gaps in their ids, and one with no memory
    Given a simulated machine:
      """
      cpu: {sockets: 2, cores: 4, numa_nodes: [{id: 0}, {id: 8, cores: 2, memory: 0}, {id: 16}]}
      gpus: [{model: mi210, numa_node: 16}]
      """
    When I run `lscpu`
    Then the stdout should match "node0 CPU\(s\): +0-2\n.*node8 CPU\(s\): +3,4\n.*node16 CPU\(s\): +5-7\n"

  @id:shape-29 @requires-program:node @requires-new-libuv @requires-program:findmnt
  Scenario: A container's limits
    Given the simulated machine "pod-with-limits"
    When I run `node -p "[process.constrainedMemory() / 2**30, os.totalmem() / 2**30].join()"`
    Then the stdout should contain exactly "16,512"
    When I run `findmnt --noheadings --types cgroup,cgroup2 --output TARGET,FSTYPE`
    Then the stdout should contain exactly "/sys/fs/cgroup cgroup2"
    When I run `stat --file-system --format=%T /sys/fs/cgroup`
    Then the stdout should contain exactly "cgroup2fs"
    When I run `cat /proc/self/cgroup /sys/fs/cgroup/cpu.max`
    Then the stdout should contain exactly "0::/\n400000 100000"
    When I run `grep inactive_file /sys/fs/cgroup/memory.stat`
    Then the stdout should contain exactly "inactive_file 12884901888"

  @requires-program:node @requires-new-libuv @requires-program:lstopo-no-graphics
  Scenario Outline: A job's limits under cgroup <version>
    Given a simulated machine:
      """
      cgroup: {version: <version>, memory: 2 GiB, cpuset: 2-4}
      """
    When I run `node -p "process.constrainedMemory() / 2**30"`
    Then the stdout should contain exactly "2"
    When I run `lstopo-no-graphics --of console -s`
    Then the stdout should match " 3 PU "
    When I run `sh -c "nproc; grep Cpus_allowed_list /proc/self/status"`
    Then the stdout should match "^3\nCpus_allowed_list:\s2-4$"
    When I run `sudo grep Uid /proc/self/status`
    Then the stdout should match "^Uid:\s0\s"

    Examples:
      | version |
      | 1       |
      | 2       |

  @requires-program:node
  Scenario: A container under cgroup 1, which has only its own part of each hierarchy
    Given a simulated machine:
      """
      container: docker
      cgroup: {version: 1, memory: 2 GiB}
      """
    When I run `node -p "process.constrainedMemory() / 2**30"`
    Then the stdout should contain exactly "2"
    When I run `grep memory /proc/self/cgroup /proc/self/mountinfo`
    Then the stdout should match ":memory:(/docker/\w+)\n.* \1 /sys/fs/cgroup/memory "
