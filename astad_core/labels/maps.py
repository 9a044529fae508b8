"""Label maps as tensors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from .classes import ClassSet

T = TypeVar("T")


class Draw(NamedTuple):
    """What a frame's random choices follow from. Its noise follows from `name` alone, and its look from both."""

    name: str  # The frame's own, or its clip's
    variant: int = 0


@dataclass(frozen=True, eq=False)
class Anchor:
    """A frame of a clip at which a restyler's change is worked out, for the frames around it to blend."""

    frame: Tensor  # [3, H, W] bytes
    ids: Tensor  # [H, W]


@dataclass(frozen=True)
class LabelMaps:
    """The labels of a batch of frames. `seeds`, `given_draws` and `anchors` are empty, or have an entry for each."""

    ids: Tensor  # [B, H, W] uint8: an index into `classes`, or UNLABELLED
    classes: ClassSet
    names: tuple[str, ...]
    seeds: tuple[int, ...] = ()  # Of the noise that restyled each frame, if any did
    given_draws: tuple[Draw, ...] = ()
    anchors: tuple[Mapping[Anchor, float], ...] = ()  # With weights that sum to 1; none for a frame outside any clip
    unreadable: tuple[str, ...] = field(default=(), kw_only=True)  # A message for each frame that was left out

    @property
    def draws(self) -> tuple[Draw, ...]:
        """Unless it is given a draw, a frame draws by its own name."""
        return self.given_draws or tuple(map(Draw, self.names))

    def rows(self, rows: list[int]) -> "LabelMaps":
        def picked(entries: tuple[T, ...]) -> tuple[T, ...]:
            return tuple(entries[row] for row in rows) if entries else ()

        parts = picked(self.names), picked(self.seeds), picked(self.given_draws), picked(self.anchors)
        return LabelMaps(self.ids[rows], self.classes, *parts)


def resize_labels(ids: Tensor, size: tuple[int, int]) -> Tensor:
    """Resample ids or masks `[B, H, W]` to `size` (height, width) at pixel centres."""
    if ids.shape[-2:] == size:
        return ids
    return F.interpolate(ids[:, None].to(torch.uint8), size=size, mode="nearest-exact")[:, 0].to(ids.dtype)
