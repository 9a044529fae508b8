"""A restyler with its photos, as a workflow for ComfyUI to run."""

import copy
import io
import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import AstadError
from ..frames.frame import Frame
from ..images import Pixels, png_bytes
from ..jobs.anchors import anchors_of
from ..jobs.graph import Graph, is_link, nodes_of, only_node, set_inputs, upstream
from ..jobs.output import OutputFolder
from ..jobs.protocol import TEMPORARY
from ..labels.classes import ClassSet
from ..labels.manifest import MANIFEST_NAME, manifest_header
from ..progress import Watcher
from ..transfer.photos import read_photo, unlabelled_photos
from .checkpoint import LOADER, attach_checkpoint
from .client import Client
from .connection import ServerOptions
from .worker import ServerWorker
from .workflows import COMBINE, EXTRACTOR, REFERENCE, attach_files, relay_notes, relay_progress, safe_name


@dataclass(frozen=True)
class ServedStyling:
    graph: Graph
    server: ServerOptions
    photos: Sequence[Path] = ()  # In place of the graph's own
    bank: Path | None = None

    def __post_init__(self) -> None:
        if self.server.checkpoint and not nodes_of(self.graph, LOADER):
            raise AstadError("This method or workflow loads no checkpoint. Leave out --checkpoint.")
        if (self.photos or self.bank) and not nodes_of(self.graph, EXTRACTOR):
            raise AstadError(f"The workflow has no {EXTRACTOR} node to take --reference or --bank. Leave them out.")

    def graph_on(self, client: Client, output_id: str) -> Graph:
        """What the node `output_id` needs of the graph, with our files uploaded and the checkpoint found."""
        graph = copy.deepcopy(self.graph)
        attach_files(graph, client, self.photos, self.bank)
        graph = upstream(graph, output_id)
        attach_checkpoint(graph, client, self.server)
        return graph

    def worker(self, folder: OutputFolder) -> ServerWorker:
        return ServerWorker(self.server, self.graph_on, only_node(self.graph, "ASTADSaveDataset"), folder)

    def grouping(self, folder: OutputFolder) -> Callable[[Frame], Hashable]:
        """Frames that take the same photos go together, since the server keeps only a few references prepared."""
        if not self.photos or not nodes_of(self.graph, REFERENCE):
            return lambda frame: None
        photos = unlabelled_photos(list(map(read_photo, self.photos)), folder.dataset.classes)
        for node_id in nodes_of(self.graph, COMBINE):
            inputs = self.graph[node_id]["inputs"]
            if not any(map(is_link, (inputs["combination"], inputs["seed"]))):
                photos = replace(photos, combination=inputs["combination"], seed=inputs["seed"])
        return lambda frame: photos.choice(anchors_of(folder.dataset).draw(frame))

    def restyle_frame(self, name: str, rgb: Pixels, ids: Pixels, classes: ClassSet, watcher: Watcher) -> Pixels:
        """Run a template for one frame."""
        save = only_node(self.graph, "SaveImage")
        with self.server.connect() as client:
            graph = self.graph_on(client, save)
            graph[save] = {"class_type": "PreviewImage", "inputs": {"images": graph[save]["inputs"]["images"]}}
            # The labels travel decoded, as a one-frame dataset, since their folder may be what settled their format.
            labels, manifest = f"labels/{safe_name(name)}.png", json.dumps(manifest_header(classes)).encode()
            folder = client.upload({"frame.png": png_bytes(rgb), labels: png_bytes(ids), MANIFEST_NAME: manifest})
            set_inputs(graph, "LoadImage", image=f"{folder}/frame.png{TEMPORARY}")
            # The command has checked them already, or was told not to.
            set_inputs(graph, "ASTADLoadLabels", image=f"{folder}/{labels}{TEMPORARY}", trust_labels=True)
            outputs = client.wait(client.submit(graph), relay_progress(graph, watcher))
            relay_notes(graph, outputs, watcher)
            return np.array(Image.open(io.BytesIO(client.download(outputs[save]["images"][0]))))
