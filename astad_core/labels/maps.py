"""Label maps as tensors."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from .classes import ClassSet


@dataclass(frozen=True)
class LabelMaps:
    """The labels of a batch of frames. The names seed the frames and name their output files."""

    ids: Tensor  # [B, H, W] uint8: an index into `classes`, or UNLABELLED
    classes: ClassSet
    names: tuple[str, ...]
    seeds: tuple[int, ...] = ()  # Of the noise that restyled each frame, if any did

    def rows(self, rows: list[int]) -> "LabelMaps":
        names, seeds = (tuple(self.names[row] for row in rows), tuple(self.seeds[row] for row in rows if self.seeds))
        return LabelMaps(self.ids[rows], self.classes, names, seeds)


def resize_labels(ids: Tensor, size: tuple[int, int]) -> Tensor:
    """Resample ids or masks `[B, H, W]` to `size` (height, width) at pixel centres."""
    if ids.shape[-2:] == size:
        return ids
    return F.interpolate(ids[:, None].to(torch.uint8), size=size, mode="nearest-exact")[:, 0].to(ids.dtype)
