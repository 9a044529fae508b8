"""Keeping a clip steady: its frames share a look, and blend the changes fitted at a few of its instants.

The anchors follow from the dataset alone, so the chunk size, the order of work and a resume change nothing.
"""

import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import torch

from ..errors import AstadError
from ..files import file_stamp
from ..frames.clips import with_clips
from ..frames.frame import Frame
from ..labels.dataset import Dataset
from ..labels.maps import Anchor, Draw
from .frame_reading import read_frame

SPACING = 24  # Instants between anchors: about a second of video
ANCHOR_PIXELS = 1 << 18  # Enough for a frame's statistics, and for the prior to label it
KEPT_ANCHORS = 64


class Clips:
    """A dataset's frames by clip and instant."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._placed = {frame.name: frame for frame in with_clips(dataset.frames, dataset.confine) if frame.clip}
        self._instants: dict[str, dict[int, list[Frame]]] = defaultdict(lambda: defaultdict(list))
        for frame in self._placed.values():
            self._instants[frame.clip][frame.place].append(frame)
        self._anchor = lru_cache(KEPT_ANCHORS)(self._read_anchor)

    def draw(self, frame: Frame, variant: int = 0) -> Draw:
        return Draw(self._placed[frame.name].clip if frame.name in self._placed else frame.name, variant)

    def anchors(self, frame: Frame) -> dict[Anchor, float]:
        """Every camera of the anchored instants before and after `frame`, weighted by nearness. Bad ones drop out."""
        if frame.name not in self._placed:
            return {}
        placed = self._placed[frame.name]
        instants, weights = self._instants[placed.clip], dict[Anchor, float]()
        for place, weight in anchor_weights(placed.place, len(instants)).items():
            found = [anchor for view in instants[place] if (anchor := self._anchor_of(view))]
            weights |= {anchor: weight / len(found) for anchor in found}
        return {anchor: weight / sum(weights.values()) for anchor, weight in weights.items()}

    def _anchor_of(self, frame: Frame) -> Anchor | None:
        try:
            return self._anchor(frame, tuple(map(file_stamp, frame.sources)))
        except (AstadError, OSError):
            return None

    def _read_anchor(self, frame: Frame, stamps: Sequence[tuple[int, int]]) -> Anchor:
        rgb, ids = read_frame(self.dataset, frame)
        stride = math.ceil(math.sqrt(ids.size / ANCHOR_PIXELS))
        small_rgb, small_ids = (torch.from_numpy(part[::stride, ::stride].copy()) for part in (rgb, ids))
        return Anchor(small_rgb.movedim(-1, 0), small_ids)


def anchor_weights(place: int, length: int) -> dict[int, float]:
    """The anchored instants around `place`, in a clip of `length` instants, with weights that sum to 1.

    Past the last anchor its fit is held, so that a clip's end does not hurry.
    """
    before, offset = place - place % SPACING, place % SPACING / SPACING
    return {before: 1 - offset, before + SPACING: offset} if offset and before + SPACING < length else {before: 1.0}


_latest: list[Clips] = []
_finding = threading.Lock()


def clips_of(dataset: Dataset) -> Clips:
    """Finding clips reads pictures, and every chunk asks, so the latest dataset's are kept."""
    with _finding:
        if not _latest or _latest[0].dataset is not dataset:
            _latest[:] = [Clips(dataset)]
        return _latest[0]
