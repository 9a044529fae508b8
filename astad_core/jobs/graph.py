"""Workflows in ComfyUI's API format."""

from typing import Any

from ..errors import AstadError

Graph = dict[str, dict[str, Any]]  # Node id to {"class_type": ..., "inputs": ...}


def is_link(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], int)


def nodes_of(graph: Graph, *class_types: str) -> list[str]:
    return [node_id for node_id, node in graph.items() if node["class_type"] in class_types]


def set_inputs(graph: Graph, *class_types: str, **inputs: Any) -> None:
    """Set `inputs` on every node of those types, leaving alone any that is None."""
    for node_id in nodes_of(graph, *class_types):
        graph[node_id]["inputs"] |= {name: value for name, value in inputs.items() if value is not None}


def upstream(graph: Graph, node_id: str) -> Graph:
    """The node and all that it depends on, in an order that does not depend on their ids."""
    found: Graph = {}

    def visit(current: str) -> None:
        if current not in found and current in graph:  # ComfyUI reports a dangling link better than we would.
            found[current] = graph[current]
            for _, value in sorted(graph[current]["inputs"].items()):
                if is_link(value):
                    visit(value[0])

    visit(node_id)
    return found


def only_node(graph: Graph, class_type: str) -> str:
    found = nodes_of(graph, class_type)
    if len(found) != 1:
        raise AstadError(f"The workflow needs exactly one {class_type} node, and has {len(found)}.")
    return found[0]
