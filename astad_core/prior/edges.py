"""From scores on the patch grid to scores per pixel, one class at a time so that memory does not grow with classes."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

FLAT_VARIANCE = 3e-4  # Colour that varies less than this among neighbouring patches is no edge.


def _enlarge(maps: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(maps[None], size, mode="bilinear")[0]


def _local_mean(maps: Tensor) -> Tensor:
    return F.avg_pool2d(maps, 3, stride=1, padding=1, count_include_pad=False)


def bilinear_maps(scores: Tensor, size: tuple[int, int]) -> Iterator[Tensor]:
    """Each of the maps `[K, rows, columns]` at `size`."""
    return (_enlarge(score[None], size)[0] for score in scores)


def guided_maps(scores: Tensor, photo: Tensor) -> Iterator[Tensor]:
    """Each of the maps `[K, rows, columns]` at the size of `photo` `[3, H, W]`, with edges that follow it.

    A guided filter: fit the score as an affine function of colour in every 3×3 patches, and apply the fit to pixels.
    """
    size = (photo.shape[1], photo.shape[2])
    colors = F.adaptive_avg_pool2d(photo, (scores.shape[1], scores.shape[2]))
    mean = _local_mean(colors)
    covariance = _local_mean(colors[:, None] * colors) - mean[:, None] * mean
    precision = torch.linalg.inv(covariance.permute(2, 3, 0, 1) + FLAT_VARIANCE * torch.eye(3))
    for score in scores[:, None]:
        level = _local_mean(score)
        slope = torch.einsum("hwij,jhw->ihw", precision, _local_mean(colors * score) - mean * level)
        yield (_enlarge(slope, size) * photo).sum(0) + _enlarge(level - (slope * mean).sum(0), size)[0]
