"""Read the next chunk and write the last one while the current one is restyled."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from ..frames.frame import Frame
from ..labels.dataset import Dataset
from .chunks import Chunk, read_chunk, stamps

IDLE_POLL_SECONDS = 1.0


class _Ahead(NamedTuple):
    dataset: Dataset
    frames: list[Frame]
    chunk: Future[Chunk]


class Overlap:
    """Holds at most one chunk read ahead and one being written.

    A job can be abandoned without a word, so the chunk ahead is dropped as soon as `is_idle()`.
    """

    def __init__(self, is_idle: Callable[[], bool] | None = None) -> None:
        self._is_idle = is_idle
        self._pool = ThreadPoolExecutor(2)
        self._ahead: _Ahead | None = None
        self._behind: Future[None] | None = None
        self._sweeper: threading.Thread | None = None

    def read(self, dataset: Dataset, frames: Sequence[Frame], upcoming: Sequence[Frame]) -> Chunk:
        chunk = self._take_ahead(dataset, frames) or read_chunk(dataset, frames)
        if upcoming:
            self._ahead = _Ahead(dataset, list(upcoming), self._pool.submit(read_chunk, dataset, upcoming))
            if self._is_idle and not self._sweeper:
                self._sweeper = threading.Thread(target=self._sweep, args=(self._is_idle,), daemon=True)
                self._sweeper.start()
        return chunk

    def write(self, work: Callable[[], None]) -> None:
        """Start `work` once the previous write is over. If that one failed, its error is raised here."""
        self.wait()
        self._behind = self._pool.submit(work)

    def wait(self) -> None:
        behind, self._behind = self._behind, None
        if behind:
            behind.result()

    def _take_ahead(self, dataset: Dataset, frames: Sequence[Frame]) -> Chunk | None:
        ahead, self._ahead = self._ahead, None
        if ahead and ahead.dataset is dataset and ahead.frames == list(frames):
            chunk = ahead.chunk.result()
            with suppress(OSError):
                if not chunk.failures and all(stamps(s.frame) == s.inputs["stamps"] for s in chunk.sources):
                    return chunk
        return None

    def _sweep(self, is_idle: Callable[[], bool]) -> None:
        while True:
            time.sleep(IDLE_POLL_SECONDS)
            if self._ahead and is_idle():
                self._ahead = None
