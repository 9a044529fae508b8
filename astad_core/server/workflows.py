"""The shipped API workflows, set up as the command line's options ask."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import AstadError
from ..jobs.graph import Graph, nodes_of, only_node, set_inputs
from ..jobs.protocol import TEMPORARY
from ..jobs.styling import LABELLING, LEARNING
from ..progress import Watcher
from ..transfer.diffusion.restyler import SHARED_OPTIONS
from ..transfer.methods import METHODS, option_names
from .client import Client, OnProgress, Outputs
from .pack import PACK

EXTRACTOR = "ASTADDinoPriorExtractor"
COMBINE = "ASTADCombinePhotos"
REFERENCE = "ASTADReference"
# The options that are not on the restyling node itself
OWN_NODES = {"combination": COMBINE, "max_photos": "ASTADLoadPhotos"} | dict.fromkeys(SHARED_OPTIONS, REFERENCE)
STAGES = {"ASTADBuildBank": LEARNING, EXTRACTOR: LABELLING, REFERENCE: "preparing the reference"}


def shipped_workflow(name: str) -> Graph:
    return read_workflow(PACK / "workflows" / "api" / f"{name}.json")


def read_workflow(path: Path) -> Graph:
    try:
        graph = json.loads(path.read_bytes())
    except ValueError as error:
        raise AstadError(f"{path} is not JSON ({error}). Export the graph again with File > Export (API).") from None
    nodes = graph.values() if isinstance(graph, dict) else [None]
    if not all(isinstance(n, dict) and "class_type" in n and isinstance(n.get("inputs"), dict) for n in nodes):
        raise AstadError(f"{path} is not in API format. Export the graph with File > Export (API).")
    return graph


def apply_options(graph: Graph, options: Mapping[str, Any]) -> None:
    """Set the `options` that the user gave, by their inputs' names. One that no node takes is an error."""
    if "combination" in options and not nodes_of(graph, COMBINE):
        extractor = only_node(graph, EXTRACTOR)
        for node in graph.values():
            node["inputs"] |= {
                name: ["combine", 0] for name, value in node["inputs"].items() if value == [extractor, 0]
            }
        _add(graph, "combine", COMBINE, photos=[extractor, 0], seed=0)
    for name, value in options.items():
        if name != "seed" and not nodes_of(graph, *_nodes_taking(name)):
            raise AstadError(f"No node in the workflow takes `{name}`. Leave that out.")
        set_inputs(graph, *_nodes_taking(name), **{name: value})


def attach_files(graph: Graph, client: Client, photos: Sequence[Path], bank: Path | None) -> None:
    """Upload the photos and the bank, and have the prior use them."""
    if photos:
        # A folder for each keeps their order, and their names for the report.
        files = {f"{index:03}/{safe_name(photo.name)}": photo.read_bytes() for index, photo in enumerate(photos)}
        _add(graph, "photos", "ASTADLoadPhotos", path=client.upload(files) + TEMPORARY, max_photos=len(photos))
        set_inputs(graph, EXTRACTOR, photos=["photos", 0])
    if bank:
        folder = client.upload({safe_name(bank.name): bank.read_bytes()})
        _add(graph, "bank", "ASTADLoadBank", path=f"{folder}/{safe_name(bank.name)}{TEMPORARY}")
        set_inputs(graph, EXTRACTOR, bank=["bank", 0])


def safe_name(name: str) -> str:
    """A file name that any server can store, and does not hide."""
    return re.sub(r"[^\w. -]|^\.", "_", name)


def relay_progress(graph: Graph, watcher: Watcher) -> OnProgress:
    def relay(node_id: str, done: int, total: int) -> None:
        watcher.stage(STAGES.get(graph.get(node_id, {}).get("class_type", ""), "restyling"), done, total)

    return relay


def relay_notes(graph: Graph, outputs: Outputs, watcher: Watcher) -> None:
    """What the prior said about the classes that no photo shows."""
    for node_id in nodes_of(graph, EXTRACTOR):
        for line in outputs.get(node_id, {}).get("text", ()):
            watcher.note(line)


def _nodes_taking(option: str) -> list[str]:
    if option in OWN_NODES:
        return [OWN_NODES[option]]
    restylers = [method.graphs.node for method in METHODS.values() if method.graphs and option in option_names(method)]
    return [*restylers, REFERENCE, COMBINE] if option == "seed" else restylers


def _add(graph: Graph, node_id: str, class_type: str, **inputs: Any) -> None:
    graph[node_id] = {"class_type": class_type, "inputs": inputs}
