"""One ComfyUI working through chunks of a dataset."""

import copy
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..frames.frame import Frame
from ..frames.listing import spread
from ..frames.named import name_lines
from ..jobs.graph import Graph, nodes_of, only_node, set_inputs, upstream
from ..jobs.output import OutputFolder
from ..jobs.protocol import READABLE_KEY, SENDER_FINISHES, WRITABLE_KEY
from ..jobs.worker import OnChunk
from ..labels.dataset import Dataset
from ..labels.formats import AUTO, FORMATS
from ..labels.table import TABLE_SUFFIXES
from ..progress import SILENT, Watcher
from .client import Client, NodeError, ServerGoneError
from .connection import ServerOptions
from .workflows import relay_notes, relay_progress

QUEUE_DEPTH = 2
RESTARTS = 3
PROBES = 8  # Frames from all over the dataset that must fail before the settings are blamed

Frames = Sequence[Frame]


class ServerWorker:
    def __init__(
        self, server: ServerOptions, graph_on: Callable[[Client, str], Graph], save_id: str, folder: OutputFolder
    ) -> None:
        self._server, self._graph_on, self._save_id, self._folder = server, graph_on, save_id, folder
        self._watcher = SILENT
        self._open = ExitStack()
        self._session: tuple[Client, Graph] | None = None

    def close(self) -> None:
        self._session = None
        self._open.close()

    def run(self, chunks: Sequence[Frames], on_chunk: OnChunk = lambda frames: None, watcher: Watcher = SILENT) -> None:
        """A server of ours that dies is started again."""
        todo, deaths, self._watcher = deque(chunks), 0, watcher
        while todo:
            left = len(todo)
            try:
                self._drain(todo, on_chunk)
            except ServerGoneError as error:
                deaths = deaths + 1 if len(todo) == left else 1
                if self._server.url or not self._session or deaths > RESTARTS:
                    with self._open:  # Lets the server add its log to the message.
                        raise error
                self.close()
                # The chunk before may still have been on its way to the disk. If it arrived, it is skipped.
                todo = deque(chunks[max(0, len(chunks) - len(todo) - 1) :])

    def _drain(self, todo: deque[Frames], on_chunk: OnChunk) -> None:
        client, _ = self._connected()
        queued: deque[str] = deque()
        while todo:
            while len(queued) < min(QUEUE_DEPTH, len(todo)):
                following = todo[len(queued) + 1] if len(queued) + 1 < len(todo) else []
                queued.append(self._submit(todo[len(queued)], following))
            if self._wait(queued.popleft()):
                client.cancel()
                queued.clear()
                self._one_by_one(todo[0])
            on_chunk(todo.popleft())

    def _one_by_one(self, frames: Frames) -> None:
        """Find which frames broke a chunk. If no frame of the dataset gets through, the fault is in the settings."""
        errors = {frame: error for frame in frames if (error := self._wait(self._submit([frame])))}
        if errors and not self._folder.records.has_frames():
            others = (frame for frame in spread(self._folder.dataset.frames[::-1], PROBES) if frame not in errors)
            if all(self._wait(self._submit([frame])) for frame in others):
                raise next(iter(errors.values()))
        for frame, failure in errors.items():
            self._folder.records.add_failure(frame.name, str(failure))

    def _submit(self, frames: Frames, following: Frames = ()) -> str:
        """The loader reads `following` ahead, and only the last chunk waits for its files to be written."""
        client, shared = self._connected()
        graph, names = copy.deepcopy(shared), name_lines(frame.name for frame in [*frames, *following])
        set_inputs(graph, "ASTADLoadFrames", chunk=0, count=len(frames), names=names)
        set_inputs(graph, "ASTADSaveDataset", wait=not following)
        return client.submit(graph, {SENDER_FINISHES: True})

    def _wait(self, prompt_id: str) -> NodeError | None:
        """Returns an error that may be a frame's fault: one between loading and saving. Any other is raised."""
        client, graph = self._connected()
        try:
            relay_notes(graph, client.wait(prompt_id, relay_progress(graph, self._watcher)), self._watcher)
        except NodeError as error:
            fed_frames = nodes_of(upstream(graph, error.node_id), "ASTADLoadFrames")
            if not fed_frames or error.node_id in nodes_of(graph, "ASTADLoadFrames", "ASTADSaveDataset"):
                raise
            return error
        return None

    def _connected(self) -> tuple[Client, Graph]:
        if self._session is None:
            dataset, output = self._folder.dataset, self._folder.root
            folders = {} if self._server.url else {READABLE_KEY: _readable(dataset), WRITABLE_KEY: [output]}
            client = self._open.enter_context(self._server.connect(folders))
            graph = self._graph_on(client, self._save_id)
            # Other datasets in a user's graph, such as the bank's, keep their own folders.
            opener = graph[only_node(graph, "ASTADLoadFrames")]["inputs"]["dataset"][0]
            graph[opener]["inputs"] |= _opening(dataset)
            # The job has checked the labels already.
            set_inputs(graph, "ASTADSaveDataset", folder=str(output), mirror=self._folder.mirror, trust_labels=True)
            set_inputs(graph, "ASTADLoadFrames", variants=self._folder.variants)
            self._session = client, graph
        return self._session


def _opening(dataset: Dataset) -> dict[str, Any]:
    """The inputs with which ASTAD Open Dataset opens it as we did."""
    name = dataset.format_name
    table = str(Path(name).resolve()) if name.lower().endswith(TABLE_SUFFIXES) else ""
    inputs = {"folder": str(dataset.root.resolve()), "label_format": name if name in FORMATS else AUTO, "table": table}
    pictures, labels = dataset.patterns
    return inputs | {"pictures": pictures, "labels": labels, "unlabelled": not all(f.label for f in dataset.frames)}


def _readable(dataset: Dataset) -> list[Path]:
    """The dataset's folder, its table, and the folders that its links lead to. The user named them all."""
    files = [path for frame in dataset.frames for path in frame.sources]
    folders = {*dataset.folders, *(path.parent for path in files)}
    folders |= {path.resolve().parent for path in files if path.is_symlink()}
    root, table = dataset.root.resolve(), _opening(dataset)["table"]
    outside = {real for real in map(Path.resolve, folders) if not real.is_relative_to(root)}
    return [root, *sorted(outside), *([Path(table)] if table else [])]
