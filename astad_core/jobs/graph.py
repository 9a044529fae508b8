"""Workflows in ComfyUI's API format."""

from collections.abc import Callable, Iterator
from typing import Any

from .protocol import JOB_INPUTS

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


def settings_of(graph: Graph, node_id: str, file_hashes: Callable[[str, str, str], list[str]]) -> dict[str, Any]:
    """All that shapes the frames reaching `node_id`, as `{"Node.input": value}`.

    `file_hashes(class_type, input, text)` gives the hashes of the files that an input names.
    """
    lasting: Graph = {}
    for key, node in graph.items():
        passing = JOB_INPUTS.get(node["class_type"], ())
        lasting[key] = node | {"inputs": {name: v for name, v in node["inputs"].items() if name not in passing}}
    nodes = upstream(lasting, node_id)
    names = dict(zip(nodes, _numbered([node["class_type"] for node in nodes.values()]), strict=True))

    settings = {}
    for key, node in nodes.items():
        for name, value in node["inputs"].items():
            if is_link(value):
                value = f"{names[value[0]]}[{value[1]}]"
            elif isinstance(value, str) and (hashes := file_hashes(node["class_type"], name, value)):
                value = {"name": value, "sha256": hashes}
            settings[f"{names[key]}.{name}"] = value
    return dict(sorted(settings.items()))


def _numbered(class_types: list[str]) -> Iterator[str]:
    for index, class_type in enumerate(class_types):
        earlier = class_types[:index].count(class_type)
        yield f"{class_type}#{earlier + 1}" if earlier else class_type
