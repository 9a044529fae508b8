"""From scores on the patch grid to scores per pixel, one class at a time so that memory does not grow with classes."""

from collections.abc import Iterable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

FLAT_VARIANCE = 3e-4  # Colour that varies less than this among neighbouring patches is no edge.
GUIDE_SCALE = 4  # Guide pixels across a patch. A finer guide prints the photo's texture into the labels.


def _enlarge(maps: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(maps[None], size, mode="bilinear")[0]


def _local_mean(maps: Tensor) -> Tensor:
    return F.avg_pool2d(maps, 3, stride=1, padding=1, count_include_pad=False)


def bilinear_maps(scores: Iterable[Tensor], size: tuple[int, int]) -> Iterator[Tensor]:
    """Each of the maps `[h, w]` at `size`."""
    return (_enlarge(score[None], size)[0] for score in scores)


def guided_maps(scores: Tensor, photo: Tensor) -> Iterator[Tensor]:
    """Each of the maps `[K, rows, columns]` `GUIDE_SCALE` times larger, with edges that follow `photo` `[3, H, W]`.

    A guided filter: fit the score as an affine function of colour in every 3×3 patches, and apply the fit to pixels.
    """
    size = (scores.shape[1] * GUIDE_SCALE, scores.shape[2] * GUIDE_SCALE)
    guide = F.adaptive_avg_pool2d(photo, size)
    colors = F.avg_pool2d(guide, GUIDE_SCALE)
    mean = _local_mean(colors)
    covariance = _local_mean(colors[:, None] * colors) - mean[:, None] * mean
    precision = torch.linalg.inv(covariance.permute(2, 3, 0, 1) + FLAT_VARIANCE * torch.eye(3))
    for score in scores[:, None]:
        level = _local_mean(score)
        slope = torch.einsum("hwij,jhw->ihw", precision, _local_mean(colors * score) - mean * level)
        yield (_enlarge(slope, size) * guide).sum(0) + _enlarge(level - (slope * mean).sum(0), size)[0]
