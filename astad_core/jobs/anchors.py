"""Keeping a clip steady: its frames share a look, and blend the changes fitted at a few of its instants.

The anchors follow from the dataset alone, so the chunk size, the order of work and a resume change nothing.
"""

import math
import threading
from collections.abc import Sequence
from functools import lru_cache

import torch

from ..errors import AstadError
from ..files import file_stamp
from ..frames.clips import Clips
from ..frames.frame import Frame
from ..labels.dataset import Dataset
from ..labels.maps import Anchor, Draw
from ..tensors import as_planes
from .frame_reading import read_frame

SPACING = 24  # Instants between anchors: about a second of video
ANCHOR_PIXELS = 1 << 18  # Enough for a frame's statistics, and for the prior to label it
KEPT_ANCHORS = 64


class Anchors:
    """Each frame's draw and anchors."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._clips = Clips(dataset.frames, dataset.confine)
        self._anchor = lru_cache(KEPT_ANCHORS)(self._read_anchor)

    def draw(self, frame: Frame, variant: int = 0) -> Draw:
        return Draw(self._clips.placed(frame).clip or frame.name, variant)

    def around(self, frame: Frame) -> dict[Anchor, float]:
        """Every camera of the anchored instants before and after `frame`, weighted by nearness. Bad ones drop out.

        Past a clip's last anchor its fit is held, so that the clip's end does not hurry.
        """
        if not (placed := self._clips.placed(frame)).clip:
            return {}
        weights = dict[Anchor, float]()
        for place, weight in anchor_weights(placed.place).items():
            found = [anchor for view in self._clips.views(frame, place) if (anchor := self._anchor_of(view))]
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
        small_rgb, small_ids = (part[::stride, ::stride].copy() for part in (rgb, ids))
        return Anchor(as_planes(small_rgb), torch.from_numpy(small_ids))


def anchor_weights(place: int) -> dict[int, float]:
    """The anchored instants around `place`, with weights that sum to 1."""
    before, offset = place - place % SPACING, place % SPACING / SPACING
    return {before: 1 - offset, before + SPACING: offset} if offset else {before: 1.0}


_latest: list[Anchors] = []
_finding = threading.Lock()


def anchors_of(dataset: Dataset) -> Anchors:
    """Finding clips reads pictures, and every chunk asks, so the latest dataset's are kept."""
    with _finding:
        if not _latest or _latest[0].dataset is not dataset:
            _latest[:] = [Anchors(dataset)]
        return _latest[0]
