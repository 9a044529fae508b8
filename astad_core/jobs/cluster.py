"""Workers on Ray: one for each GPU of the cluster."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import AstadError
from ..frames.frame import Frame
from .worker import OnChunk, Worker

CHUNKS_PER_TASK = 4  # Reading and writing overlap with restyling only within a task.
RETRIES = 3

Chunks = Sequence[Sequence[Frame]]


@dataclass(frozen=True)
class Cluster:
    address: str  # Of a running Ray cluster, or "auto"
    workers: int | None = None  # By default, one for each GPU

    def run(self, make_worker: Callable[[], Worker], chunks: Chunks, on_chunk: OnChunk) -> None:
        try:
            import ray
            from ray.util import ActorPool
        except ImportError:
            raise AstadError("A cluster needs Ray. In this project's folder, run: pip install '.[cluster]'") from None

        with ray.init(address=self.address, logging_level=logging.ERROR):
            gpus = int(ray.cluster_resources().get("GPU", 0))
            remote = ray.remote(num_gpus=int(gpus > 0), num_cpus=1, max_restarts=-1, max_task_retries=RETRIES)
            actor: Any = remote(_Actor)
            count = min(self.workers or gpus or 1, gpus or int(ray.cluster_resources()["CPU"]))
            actors = [actor.remote(make_worker) for _ in range(count)]
            pool = ActorPool(actors)
            rest = [chunks[start : start + CHUNKS_PER_TASK] for start in range(1, len(chunks), CHUNKS_PER_TASK)]
            try:
                # The first chunk goes alone, so that one worker starts the folder and learns the bank for all.
                for tasks in ([chunks[:1]], rest):
                    for frames in pool.map_unordered(lambda idle, task: idle.run.remote(task), tasks):
                        on_chunk(frames)
                ray.get([each.close.remote() for each in actors])
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except ray.exceptions.RayActorError as error:
                raise AstadError(f"A Ray worker kept dying. Run the job again to resume. {error}") from None


class _Actor:
    def __init__(self, make_worker: Callable[[], Worker]) -> None:
        self._worker = make_worker()

    def run(self, chunks: Chunks) -> list[Frame]:
        self._worker.run(chunks)
        return [frame for frames in chunks for frame in frames]

    def close(self) -> None:
        self._worker.close()
