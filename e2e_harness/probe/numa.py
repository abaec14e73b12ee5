"""List a live machine's NUMA nodes, where their count alone would not describe them."""

from e2e_harness.machine.description.fields import spell_size
from e2e_harness.machine.description.numa import LARGEST_NODE_ID, MOST_NUMA_NODES
from e2e_harness.probe.tree import FileTree, parse_number
from e2e_harness.probe.values import Data

NODES = "/sys/devices/system/node"


def node_ids(tree: FileTree) -> list[int]:
    ids = (parse_number(name[4:]) for name in tree.names(NODES) if name.startswith("node"))
    return sorted(n for n in ids if n is not None and 0 <= n <= LARGEST_NODE_ID)[:MOST_NUMA_NODES]


def listed_nodes(tree: FileTree, cores: int, memory: int | None) -> list[Data] | None:
    """The nodes, if their ids have gaps or any of them lacks CPUs or memory."""
    ids = node_ids(tree)
    bare = [n for n in ids if _has_no_cpu(tree, n)]
    sizes = {n: _memory(tree, n) for n in ids}
    is_plain = ids == list(range(len(ids))) and not bare and 0 not in sizes.values()
    if is_plain or not 0 < len(ids) - len(bare) <= cores:
        return None
    if not memory or sum(sizes[n] or 0 for n in bare) + len(ids) > memory:
        sizes |= dict.fromkeys(bare, 0)
    nodes: list[Data] = [{"id": n} for n in ids]
    has_rest = any(sizes[n] != 0 for n in ids if n not in bare)
    for node in nodes:
        if node["id"] in bare:
            node |= {"cores": 0, "memory": spell_size(sizes[node["id"]] or 0)}
        elif sizes[node["id"]] == 0 and has_rest:
            node["memory"] = 0
    return nodes


def _has_no_cpu(tree: FileTree, node: int) -> bool:
    folder = f"{NODES}/node{node}"
    if mask := tree.text(f"{folder}/cpumap"):
        return not mask.strip("0,")
    return tree.exists(f"{folder}/cpulist") and not tree.text(f"{folder}/cpulist")


def _memory(tree: FileTree, node: int) -> int | None:
    said = tree.pairs(f"{NODES}/node{node}/meminfo", ":").get(f"Node {node} MemTotal", "")
    kibibytes = parse_number(said.removesuffix("kB").strip())
    return kibibytes and max(kibibytes, 0) * 1024
