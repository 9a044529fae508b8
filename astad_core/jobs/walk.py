"""A job taken one piece at a time, by a caller that remembers only where the next piece starts."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from ..frames.frame import Frame
from ..labels.dataset import Dataset
from .chunks import within_memory


@dataclass(frozen=True)
class Walk:
    """A piece is a chunk of `count` frames, or as much of one as fits in memory. A resumed job cuts the same pieces."""

    dataset: Dataset
    frames: Sequence[Frame]
    count: int
    variants: int = 1

    def piece(self, start: int) -> list[Frame]:
        """Empty beyond the last frame."""
        return next(within_memory(self.dataset, self._rest_of_chunk(start), self.variants), [])

    def next_unfinished(self, start: int, missing: Callable[[Sequence[Frame]], Collection[str]]) -> int | None:
        """Where the first piece from `start` on begins that holds a `missing` frame, or None if there is none."""
        while rest := self._rest_of_chunk(start):
            if not missing(rest):  # Spares a finished chunk the opening of its files.
                start += len(rest)
            elif missing(piece := self.piece(start)):
                return start
            else:
                start += len(piece)
        return None

    def _rest_of_chunk(self, start: int) -> Sequence[Frame]:
        return self.frames[start : (start // self.count + 1) * self.count]
