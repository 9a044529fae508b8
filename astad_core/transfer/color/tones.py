"""What `color` measures in a picture. Light multiplies, so it is measured in logarithms."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ...tensors import unit_planes
from ..moments import Moments, class_moments, erode, image_moments

TOE = 0.02  # Added before the logarithm: below it, a picture holds only noise.
SAMPLED_PIXELS = 32_768
DARKEST_SHARE = 0.01


class Tones(NamedTuple):
    """Moments of four figures of a pixel: its brightness, then its tint, which is each channel less the brightness."""

    classes: Moments  # [B, K, 4]
    whole: Moments  # [B, 1, 4]
    black: Tensor  # [B, 1, 3]: the colour of the darkest pixels

    def to(self, like: Tensor) -> "Tones":
        return Tones(self.classes.to(like), self.whole.to(like), self.black.to(like))


def measure(pictures: Tensor, ids: Tensor, class_count: int) -> Tones:
    """Of `pictures` `[B, 3, H, W]`, as bytes or in 0..1, under `ids` `[B, H, W]`, away from the labels' edges."""
    pixels, ids = unit_planes(sampled(pictures)), sampled(ids).contiguous().to(pictures.device)
    logs = (pixels + TOE).log()
    brightness = logs.mean(1, keepdim=True)
    figures = torch.cat([brightness, logs - brightness], dim=1)
    darkest = brightness.flatten(2).topk(math.ceil(DARKEST_SHARE * ids[0].numel()), largest=False).indices
    black = pixels.flatten(2).take_along_dim(darkest, dim=2).mean(2)[:, None]
    return Tones(class_moments(figures, erode(ids), class_count), image_moments(figures), black)


def as_color(figures: Tensor) -> Tensor:
    """Brightness and tint `[..., 4]` as RGB `[..., 3]`."""
    return (figures[..., :1] + figures[..., 1:]).exp() - TOE


def sampled(grid: Tensor) -> Tensor:
    """An even sample of the last two dimensions."""
    stride = max(1, round(math.sqrt(grid.shape[-2] * grid.shape[-1] / SAMPLED_PIXELS)))
    return grid[..., ::stride, ::stride]
