"""Read the next chunk and write the last one while the current one is sampled."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from ..frames.frame import Frame
from ..labels.dataset import Dataset
from .sources import Chunk, read_chunk, stamps


class Overlap:
    """Holds at most one chunk read ahead and one being written."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(2)
        self._ahead: tuple[Dataset, list[Frame], Future[Chunk]] | None = None
        self._behind: Future[None] | None = None

    def read(self, dataset: Dataset, frames: Sequence[Frame], upcoming: Sequence[Frame]) -> Chunk:
        chunk = self._take_ahead(dataset, frames) or read_chunk(dataset, frames)
        self._ahead = (dataset, list(upcoming), self._pool.submit(read_chunk, dataset, upcoming)) if upcoming else None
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
        if self._ahead and self._ahead[0] is dataset and self._ahead[1] == list(frames):
            chunk = self._ahead[2].result()
            with suppress(OSError):
                if not chunk.failures and all(stamps(s.frame) == s.inputs["stamps"] for s in chunk.sources):
                    return chunk
        return None
