"""Read and write `cpu.numa_nodes` where it lists the nodes, and does not just count them."""

from e2e_harness.inputs.forms import Key, Keys, between, either, list_of, matching, record
from e2e_harness.inputs.located import Node
from e2e_harness.machine.description import fields
from e2e_harness.machine.description.vendor_rules import Data
from e2e_harness.machine.model import Cpu, NumaNode
from e2e_harness.machine.processors import ranges_in

MOST_NUMA_NODES = 64
LARGEST_NODE_ID = 1023

_read_range = matching(r"\d{1,4}(-\d{1,4})?", "a NUMA node's id", "8, or 2-8 for several")
_NODE_KEYS: Keys = {
    "id": Key(_read_range, "The node's number, or a range of like nodes, such as 2-8."),
    "cores": Key(between(0), "Its cores. Nodes that state none share the rest."),
    "memory": Key(fields.size, "Its memory. Nodes that state none share the rest."),
}
read_node_number = between(-1, LARGEST_NODE_ID)


@list_of(either(_read_range, record(_NODE_KEYS, required=["id"]))).reader
def read_nodes(listed: Node) -> tuple[NumaNode, ...]:
    nodes: dict[int, NumaNode] = {}
    for item in listed.items():
        said = fields.given(item, _NODE_KEYS) if item.is_map else {"id": item}
        if "id" not in said:
            raise item.error("this NUMA node has no id", 'Add one, such as "id: 0".')
        cores = fields.optional(said.get("cores"), _NODE_KEYS["cores"], None)
        memory = fields.optional(
            said.get("memory"), _NODE_KEYS["memory"], 0 if cores == 0 else None
        )
        for number in _ids(said["id"]):
            if number in nodes:
                raise item.error(f"two NUMA nodes have the id {number}", "Give each its own.")
            nodes[number] = NumaNode(number, cores, memory)
    if len(nodes) > MOST_NUMA_NODES:
        cause = f"{len(nodes)} NUMA nodes are over the limit of {MOST_NUMA_NODES}"
        raise listed.error(cause, "Describe fewer.")
    if all(node.cores == 0 for node in nodes.values()):
        raise listed.error("no NUMA node has a core", "List one that has, such as {id: 0}.")
    return tuple(nodes[number] for number in sorted(nodes))


def _ids(node: Node) -> range:
    [ids] = ranges_in(_read_range(node))
    if not ids or ids[-1] > LARGEST_NODE_ID:
        remedy = f"Ids run upwards, from 0 to {LARGEST_NODE_ID}."
        raise node.error(f"no NUMA node can have the id {node.text()}", remedy)
    return ids


def check_totals(where: Node, cpu: Cpu, memory: int) -> None:
    """The nodes must hold exactly the machine's cores and its memory."""
    for key, total in (("cores", cpu.sockets * cpu.cores), ("memory", memory)):
        amounts = [getattr(node, key) for node in cpu.nodes]
        stated, sharing = sum(filter(None, amounts)), amounts.count(None)
        if stated + sharing > total or (stated < total and not sharing):
            ours, whole = (fields.spell_size(n) if key == "memory" else n for n in (stated, total))
            cause = f"the NUMA nodes state {ours} as their {key}, and the machine has {whole}"
            remedy = f'Make them add up. Nodes with no "{key}" share the rest, so leave them some.'
            raise where.error(cause, remedy)


def read_cpu_node(node: Node, cpu: Cpu) -> int:
    """The node beside which a device sits. The kernel's -1 stands for the first."""
    number = read_node_number(node)
    if number != -1 and number not in cpu.node_ids:
        remedy = f"The nodes with CPUs are {', '.join(map(str, cpu.node_ids))}."
        raise node.error(f"there is no NUMA node {number} with CPUs", remedy)
    return max(number, cpu.node_ids[0])


def describe_nodes(cpu: Cpu) -> int | list[Data]:
    def described(node: NumaNode) -> Data:
        said = node._asdict() | {"memory": node.memory and fields.spell_size(node.memory)}
        return {key: value for key, value in said.items() if value is not None}

    return [described(node) for node in cpu.listed_nodes] or cpu.numa_nodes
