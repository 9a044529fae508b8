"""One description of a graph, written out in ComfyUI's API format and in its drag-and-drop format."""

from dataclasses import dataclass, field
from typing import Any

from astad_core.jobs.graph import Graph, is_link
from astad_core.server.checkpoint import DEFAULT_CHECKPOINT, DEFAULT_REPOSITORY

from .layout import PageNode, arrange, node_height

Schemas = dict[str, Any]  # ComfyUI's /object_info

WIDGET_TYPES = ("INT", "FLOAT", "STRING", "BOOLEAN", "COMBO")
# A program that sends one prompt for each chunk must not start the whole job with each.
API_INPUTS = {"ASTADSaveDataset": {"whole_dataset": False}}
CHECKPOINT_DOWNLOAD = {
    "name": DEFAULT_CHECKPOINT,
    "url": f"https://huggingface.co/{DEFAULT_REPOSITORY}/resolve/main/{DEFAULT_CHECKPOINT}",
    "directory": "checkpoints",
}


@dataclass
class Node:
    id: int
    type: str
    title: str
    inputs: dict[str, Any]
    output_names: list[str]

    def __getitem__(self, output: str) -> list[str | int]:
        return [str(self.id), self.output_names.index(output)]


@dataclass
class Group:
    """A column of nodes."""

    title: str
    row: int
    nodes: list[Node] = field(default_factory=list)


@dataclass
class Workflow:
    """Nodes go into the group named last. The note heads the first group."""

    schemas: Schemas
    note: str
    groups: list[Group] = field(default_factory=list)

    def group(self, title: str, row: int = 0) -> None:
        """Start a group at the right of `row`, or go back to the one with this title."""
        self._current = next((group for group in self.groups if group.title == title), Group(title, row))
        if self._current not in self.groups:
            self.groups.append(self._current)

    def add(self, node_type: str, title: str = "", /, **inputs: Any) -> Node:
        """Widgets that are not given take their defaults."""
        defaults = {name: _default(spec) for name, spec in self._specs(node_type).items() if _is_widget(spec)}
        if unknown := inputs.keys() - self._specs(node_type).keys():
            raise ValueError(f"{node_type} has no input {unknown}")
        schema = self.schemas[node_type]
        node = Node(len(self._nodes()) + 1, node_type, title, defaults | inputs, schema["output_name"])
        self._current.nodes.append(node)
        return node

    def lift_last(self) -> None:
        """Move the latest node to the head of its group."""
        members = self._current.nodes
        members.insert(0, members.pop())

    def api_format(self) -> Graph:
        return {
            str(node.id): {
                "class_type": node.type,
                "inputs": node.inputs | API_INPUTS.get(node.type, {}),
                "_meta": {"title": node.title or self.schemas[node.type]["display_name"]},
            }
            for node in self._nodes()
        }

    def page_format(self) -> dict[str, Any]:
        links = self._links()
        nodes = {node.id: self._page_node(node, links) for node in self._nodes()}
        note: PageNode = {"id": len(nodes) + 1, "type": "MarkdownNote", "title": "About", "flags": {}, "properties": {}}
        note["widgets_values"] = [f"### {self.note}"]  # A note's plain text is small, so what to do is a heading.
        rows = [
            [(group.title, [nodes[node.id] for node in group.nodes]) for group in self.groups if group.row == row]
            for row in sorted({group.row for group in self.groups})
        ]
        arranged = arrange(note, rows)
        return {
            "last_node_id": note["id"],
            "last_link_id": len(links),
            "nodes": [node | {"order": order, "mode": 0} for order, node in enumerate([note, *nodes.values()])],
            "links": links,
            **arranged,
            "version": 0.4,
        }

    def _nodes(self) -> list[Node]:
        return [node for group in self.groups for node in group.nodes]

    def _specs(self, node_type: str) -> dict[str, list[Any]]:
        inputs = self.schemas[node_type]["input"]
        return inputs["required"] | inputs.get("optional", {})

    def _sockets(self, node_type: str) -> dict[str, str]:
        return {name: spec[0] for name, spec in self._specs(node_type).items() if not _is_widget(spec)}

    def _links(self) -> list[list[Any]]:
        """Each is [id, from node, from slot, to node, to slot, type]."""
        links: list[list[Any]] = []
        for node in self._nodes():
            for slot, (name, kind) in enumerate(self._sockets(node.type).items()):
                if is_link(source := node.inputs.get(name, [])):
                    links.append([len(links) + 1, int(source[0]), source[1], node.id, slot, kind])
        return links

    def _page_node(self, node: Node, links: list[list[Any]]) -> PageNode:
        incoming = {link[4]: link[0] for link in links if link[3] == node.id}
        sockets = self._sockets(node.type).items()
        inputs = [{"name": name, "type": kind, "link": incoming.get(slot)} for slot, (name, kind) in enumerate(sockets)]
        outputs = [
            {"name": name, "type": kind, "links": [link[0] for link in links if link[1:3] == [node.id, slot]]}
            for slot, (name, kind) in enumerate(zip(node.output_names, self.schemas[node.type]["output"], strict=True))
        ]
        values = []
        for name, spec in self._specs(node.type).items():
            if _is_widget(spec):
                options = spec[1] if len(spec) > 1 else {}
                values.append(node.inputs[name])
                if "control_after_generate" in options:
                    values.append(options["control_after_generate"])
        download = {"models": [CHECKPOINT_DOWNLOAD]} if node.type == "CheckpointLoaderSimple" else {}
        return {
            "id": node.id,
            "type": node.type,
            **({"title": node.title} if node.title else {}),
            "size": [0, node_height(node.type, max(len(inputs), len(outputs)), len(values))],
            "flags": {},
            "inputs": inputs,
            "outputs": outputs,
            "properties": {"Node name for S&R": node.type} | download,
            "widgets_values": values,
        }


def _is_widget(spec: list[Any]) -> bool:
    return isinstance(spec[0], list) or spec[0] in WIDGET_TYPES


def _default(spec: list[Any]) -> Any:
    options = spec[1] if len(spec) > 1 else {}
    choices = spec[0] if isinstance(spec[0], list) else options.get("options")
    return options.get("default", choices[0] if choices else "")
