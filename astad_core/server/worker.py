"""One ComfyUI working through chunks of a dataset."""

import copy
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ..jobs.graph import Graph, nodes_of, set_inputs, upstream
from ..jobs.output import OutputFolder
from .client import Client, NodeError, OnProgress, Outputs, ServerGoneError
from .connection import attach_checkpoint, connect
from .workflows import attach_files, only_node

QUEUE_DEPTH = 2
RESTARTS = 3

Names = list[str]


@dataclass(frozen=True)
class Job:
    """All that a worker needs, on this machine or another that sees the same files."""

    args: Namespace
    graph: Graph
    photos: dict[str, bytes]
    folders: dict[str, list[Path]]  # For a server of our own to allow
    output: Path


class Worker:
    def __init__(self, job: Job) -> None:
        self.job = job
        self._open = ExitStack()
        self._session: tuple[Client, Graph] | None = None

    def close(self) -> None:
        self._session = None
        self._open.close()

    def run(
        self,
        chunks: Sequence[Names],
        on_chunk: Callable[[Names, Outputs], None] = lambda names, outputs: None,
        on_progress: OnProgress = lambda node, done, total: None,
    ) -> None:
        """Restyle `chunks`, and return once they are on disk. A server of ours that dies is started again."""
        todo, deaths = deque(chunks), 0
        while todo:
            left = len(todo)
            try:
                self._drain(todo, on_chunk, on_progress)
            except ServerGoneError as error:
                deaths = deaths + 1 if len(todo) == left else 1
                if self.job.args.server or not self._session or deaths > RESTARTS:
                    with self._open:  # Lets the server add its log to the message.
                        raise error
                self.close()
                # The chunk before may still have been on its way to the disk. If it arrived, it is skipped.
                todo = deque(chunks[max(0, len(chunks) - len(todo) - 1) :])

    def _drain(self, todo: deque[Names], on_chunk: Callable[[Names, Outputs], None], on_progress: OnProgress) -> None:
        client, _ = self._connected()
        queued: deque[str] = deque()
        while todo:
            while len(queued) < min(QUEUE_DEPTH, len(todo)):
                following = todo[len(queued) + 1] if len(queued) + 1 < len(todo) else []
                queued.append(client.submit(self._prompt(todo[len(queued)], following)))
            try:
                outputs = client.wait(queued.popleft(), on_progress)
            except NodeError as error:
                if not self._concerns_frames(error):
                    raise
                client.cancel()
                queued.clear()
                outputs = self._one_by_one(todo[0], on_progress)
            on_chunk(todo.popleft(), outputs)

    def _one_by_one(self, names: Names, on_progress: OnProgress) -> Outputs:
        """Find which frames broke a chunk. If all do, the fault is in the settings."""
        client, _ = self._connected()
        outputs: Outputs = {}
        errors = {}
        for name in names:
            try:
                outputs = client.wait(client.submit(self._prompt([name], [])), on_progress)
            except NodeError as error:
                if not self._concerns_frames(error):
                    raise
                errors[name] = error
        if len(errors) == len(names) and (len(names) > 1 or not (self.job.output / "images").exists()):
            raise errors[names[0]]
        for name, failure in errors.items():
            OutputFolder(self.job.output).fail(name, str(failure))
        return outputs

    def _concerns_frames(self, error: NodeError) -> bool:
        """Whether the failed node lies between loading frames and saving them."""
        _, graph = self._connected()
        own_type = graph.get(error.node_id, {}).get("class_type")
        fed_frames = nodes_of(upstream(graph, error.node_id), "ASTADLoadFrames")
        return bool(fed_frames) and own_type not in ("ASTADLoadFrames", "ASTADSaveDataset")

    def _prompt(self, names: Names, following: Names) -> Graph:
        """The loader reads `following` ahead, and only the last chunk waits for its files to be written."""
        graph = copy.deepcopy(self._connected()[1])
        set_inputs(graph, "ASTADLoadFrames", chunk=0, count=len(names), names="\n".join(names + following))
        set_inputs(graph, "ASTADSaveDataset", wait=not following)
        return graph

    def _connected(self) -> tuple[Client, Graph]:
        if self._session is None:
            args, graph = self.job.args, copy.deepcopy(self.job.graph)
            client = self._open.enter_context(connect(args, self.job.folders))
            attach_files(graph, client, self.job.photos, args.bank)
            graph = upstream(graph, only_node(graph, "ASTADSaveDataset"))
            attach_checkpoint(graph, client, args)
            self._session = client, graph
        return self._session
