"""A workflow's settings, under the names that the same job has when Python or a command runs it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import torch

from ..transfer.methods import METHODS
from .graph import Graph, is_link, upstream
from .settings import Settings, files_setting, method_settings, text_setting

# The nodes that any job may have, with the setting that each input is. Their other inputs say where things lie, or
# which part of the job a prompt does.
COMMON_NODES: dict[str, dict[str, str]] = {
    "ASTADOpenDataset": {},
    "ASTADLoadFrames": {},
    "ASTADSaveDataset": {},
    "ASTADBuildBank": {"frames": "bank_frames", "encoder": "bank_encoder"},
    "ASTADLoadBank": {"path": "bank"},
    "ASTADLoadPhotos": {"path": "photos"},
    "ASTADCombinePhotos": {"combination": "combination", "seed": "photo_seed"},
}
# That these are in a graph says nothing, but each of their inputs is a setting.
USUAL_NODES = ("ASTADDinoPriorExtractor", "ASTADCorrectLabels")
METHOD_NODES = {method.graphs.node: name for name, method in METHODS.items() if method.graphs}


class Host(Protocol):
    """What only ComfyUI knows about a graph."""

    def defaults(self, class_type: str) -> Mapping[str, Any]:
        """Of the node's widgets."""

    def files(self, class_type: str, inputs: Mapping[str, Any], name: str) -> Sequence[Path]:
        """Those that the node reads because of its input `name`."""

    def device(self) -> torch.device: ...

    def precision(self) -> str:
        """That a diffusion model would run in."""


def graph_settings(graph: Graph, save_id: str, host: Host) -> Settings:
    """All that shapes the frames reaching the ASTAD Save Dataset node `save_id`."""
    nodes = upstream(_without_placing_inputs(graph), save_id)
    titles = _titles(nodes)
    counts = Counter(node["class_type"] for node in nodes.values())

    def is_implied(source_id: str, target_type: str) -> bool:
        """Between our own nodes, a link can come from only one place unless there are two of a kind."""
        source_type = nodes[source_id]["class_type"]
        return source_type.startswith("ASTAD") and target_type.startswith("ASTAD") and counts[source_type] == 1

    settings: Settings = {}
    for node_id, node in nodes.items():
        class_type, inputs, title = node["class_type"], graph[node_id]["inputs"], titles[node_id]
        first = title == class_type
        is_method = class_type in METHOD_NODES and "method" not in settings
        if is_method:
            settings |= _method(METHOD_NODES[class_type], host)
        elif not first or class_type not in (*COMMON_NODES, *USUAL_NODES):
            settings[title] = "used"
        defaults, plain_names = host.defaults(class_type), COMMON_NODES.get(class_type, {}) if first else {}
        for name, value in node["inputs"].items():
            key = name if is_method else plain_names.get(name, f"{title}.{name}")
            if is_link(value):
                if not is_implied(value[0], class_type):
                    settings[key] = f"{titles[value[0]]}[{value[1]}]"
            elif files := host.files(class_type, inputs, name):
                settings[key] = files_setting(files)
            elif name not in defaults or value != defaults[name]:
                settings[key] = text_setting(name, value) if isinstance(value, str) else value
    return settings


def _method(name: str, host: Host) -> Settings:
    precision = {"precision": host.precision()} if METHODS[name].needs_checkpoint else {}
    return method_settings(name, METHODS[name], host.device()) | precision


def _without_placing_inputs(graph: Graph) -> Graph:
    """Of a common node's inputs, only its settings and its links to other nodes of ours remain."""

    def matters(class_type: str, name: str, value: Any) -> bool:
        if class_type not in COMMON_NODES or name in COMMON_NODES[class_type]:
            return True
        if class_type == "ASTADSaveDataset":
            return name in ("images", "labels")
        return is_link(value) and name in ("dataset", "photos", "bank", "max_photos")

    return {
        node_id: node | {"inputs": {k: v for k, v in node["inputs"].items() if matters(node["class_type"], k, v)}}
        for node_id, node in graph.items()
    }


def _titles(nodes: Graph) -> dict[str, str]:
    """Each node's class, with "#2" after the second of a kind."""
    seen: Counter[str] = Counter()
    titles = {}
    for node_id, node in nodes.items():
        seen[class_type := node["class_type"]] += 1
        titles[node_id] = f"{class_type}#{seen[class_type]}" if seen[class_type] > 1 else class_type
    return titles
