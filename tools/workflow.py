"""One description of a graph, written out in ComfyUI's API format and in its drag-and-drop format."""

from dataclasses import dataclass, field
from typing import Any

from astad_core.jobs.graph import Graph, is_link
from astad_core.server.connection import DEFAULT_CHECKPOINT, DEFAULT_REPOSITORY

Schemas = dict[str, Any]  # ComfyUI's /object_info

WIDGET_TYPES = ("INT", "FLOAT", "STRING", "BOOLEAN", "COMBO")
WIDTH, GAP, TITLE, SLOT, WIDGET = 330, 20, 30, 20, 24
VIEW = (1380, 780)  # The canvas of a laptop's browser
# Room for what a node draws below its widgets.
EXTRA_HEIGHT = {
    "LoadImage": 250,
    "ASTADLoadLabels": 250,
    "PreviewImage": 200,
    "SaveImage": 200,
    "CLIPTextEncode": 40,
    "ASTADLoadFrames": 40,
    "ASTADCompare": 470,
    "ASTADDinoPriorExtractor": 70,
    "ASTADSaveDataset": 70,
    "ASTADTrainSegmenter": 130,
    "ASTADScoreLabels": 380,
}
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
    fixed: bool = False  # Keeps its numbers from one run to the next

    def __getitem__(self, output: str) -> list[str | int]:
        return [str(self.id), self.output_names.index(output)]


@dataclass
class Workflow:
    """Nodes go into the latest group, which is one column. The note heads the first."""

    schemas: Schemas
    note: str
    groups: list[tuple[str, list[Node]]] = field(default_factory=list)

    def group(self, title: str) -> None:
        self.groups.append((title, []))

    def add(self, node_type: str, title: str = "", /, **inputs: Any) -> Node:
        """Widgets that are not given take their defaults."""
        defaults = {name: _default(spec) for name, spec in self._specs(node_type).items() if _is_widget(spec)}
        if unknown := inputs.keys() - self._specs(node_type).keys():
            raise ValueError(f"{node_type} has no input {unknown}")
        schema = self.schemas[node_type]
        node = Node(len(self._nodes()) + 1, node_type, title, defaults | inputs, schema["output_name"])
        self.groups[-1][1].append(node)
        return node

    def lift_last(self) -> None:
        """Move the latest node to the head of its group."""
        members = self.groups[-1][1]
        members.insert(0, members.pop())

    def api_format(self) -> Graph:
        return {
            str(node.id): {
                "class_type": node.type,
                "inputs": node.inputs,
                "_meta": {"title": node.title or self.schemas[node.type]["display_name"]},
            }
            for node in self._nodes()
        }

    def page_format(self) -> dict[str, Any]:
        links = self._links()
        note_height = 50 + 13 * sum(len(line) // 60 + 1 for line in self.note.splitlines())
        note: dict[str, Any] = {
            "id": len(self._nodes()) + 1,
            "type": "MarkdownNote",
            "title": "About",
            "widgets_values": [self.note],
        }
        nodes: list[dict[str, Any]] = [
            note | {"pos": [0, TITLE], "size": [WIDTH + 2 * GAP, note_height], "flags": {}, "properties": {}}
        ]
        groups: list[dict[str, Any]] = []
        left = bottom = 0
        for title, members in self.groups:
            top = 0 if groups else TITLE + note_height + GAP
            width, y = 660 if any(node.type == "ASTADCompare" for node in members) else WIDTH, top + 50
            for node in members:
                nodes.append(self._page_node(node, links, [left + GAP, y + TITLE], width))
                y += TITLE + nodes[-1]["size"][1] + GAP
            bounds = [left, top, width + 2 * GAP, y - top]
            groups.append({"id": len(groups) + 1, "title": title, "bounding": bounds, "color": "#3f789e", "flags": {}})
            left, bottom = left + width + 3 * GAP, max(bottom, y)
        scale = round(min(1, VIEW[0] / left, VIEW[1] / bottom), 2)
        return {
            "last_node_id": len(nodes),
            "last_link_id": len(links),
            "nodes": [node | {"order": order, "mode": 0} for order, node in enumerate(nodes)],
            "links": links,
            "groups": groups,
            "extra": {"ds": {"scale": scale, "offset": [round(80 / scale), round(110 / scale)]}},
            "version": 0.4,
        }

    def _nodes(self) -> list[Node]:
        return [node for _, members in self.groups for node in members]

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

    def _page_node(self, node: Node, links: list[list[Any]], position: list[int], width: int) -> dict[str, Any]:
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
                    values.append("fixed" if node.fixed else options["control_after_generate"])
        height = SLOT * max(len(inputs), len(outputs)) + WIDGET * len(values) + 14 + EXTRA_HEIGHT.get(node.type, 0)
        download = {"models": [CHECKPOINT_DOWNLOAD]} if node.type == "CheckpointLoaderSimple" else {}
        return {
            "id": node.id,
            "type": node.type,
            **({"title": node.title} if node.title else {}),
            "pos": position,
            "size": [width, height],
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
