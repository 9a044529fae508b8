"""The shipped API workflows, set up as the command line's options ask."""

import io
import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..errors import AstadError
from ..frames.folders import list_photos
from ..images import FAST_PNG, Pixels, read_image
from ..jobs.graph import Graph, nodes_of, set_inputs
from .client import Client
from .pack import PACK

EXTRACTOR = "ASTADDinoPriorExtractor"
COMBINE = "ASTADCombinePhotos"
UPLOAD_SIDE = 2048  # The nodes shrink photos to a megapixel anyway.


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


def only_node(graph: Graph, class_type: str) -> str:
    found = nodes_of(graph, class_type)
    if len(found) != 1:
        raise AstadError(f"The workflow needs exactly one {class_type} node, and has {len(found)}.")
    return found[0]


def png_bytes(pixels: Pixels) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, **FAST_PNG)
    return encoded.getvalue()


def reference_files(references: list[Path] | None, max_photos: int) -> dict[str, bytes]:
    """The photos to upload, by name. Reading them here finds a bad one before any server starts."""
    photos = [photo for reference in references or () for photo in list_photos(reference)]
    if len(photos) > max_photos:
        from ..transfer.choosing import choose_photos  # Imports torch.

        photos = choose_photos(photos, max(1, max_photos))
    files = {}
    for index, photo in enumerate(photos):
        picture = Image.fromarray(read_image(photo))
        picture.thumbnail((UPLOAD_SIDE, UPLOAD_SIDE))
        files[f"{index:03}.png"] = png_bytes(np.asarray(picture))
    return files


def apply_options(graph: Graph, args: Namespace) -> None:
    """The options that need no server."""
    if args.combine and not nodes_of(graph, COMBINE):
        extractor = only_node(graph, EXTRACTOR)
        for node in graph.values():
            node["inputs"] |= {
                name: ["combine", 0] for name, value in node["inputs"].items() if value == [extractor, 0]
            }
        _add(graph, "combine", COMBINE, photos=[extractor, 0], seed=0)
    set_inputs(graph, COMBINE, combination=args.combine)
    set_inputs(graph, "ASTADSampler", "ASTADReference", COMBINE, seed=args.seed)
    set_inputs(
        graph, "ASTADSampler", "ASTADColorTransfer", strength=args.strength, class_strengths=args.class_strengths
    )
    set_inputs(graph, "ASTADReference", steps=args.steps, megapixels=args.megapixels)


def attach_files(graph: Graph, client: Client, photos: dict[str, bytes], bank: Path | None) -> None:
    """Upload the photos and the bank, and have the prior use them."""
    if photos:
        _add(graph, "photos", "ASTADLoadPhotos", path=client.upload(photos), max_photos=len(photos))
        set_inputs(graph, EXTRACTOR, photos=["photos", 0])
    if bank:
        folder = client.upload({"bank.safetensors": bank.read_bytes()})
        _add(graph, "bank", "ASTADLoadBank", path=f"{folder}/bank.safetensors")
        set_inputs(graph, EXTRACTOR, bank=["bank", 0])


def _add(graph: Graph, node_id: str, class_type: str, **inputs: Any) -> None:
    graph[node_id] = {"class_type": class_type, "inputs": inputs}
