"""From scores on the patch grid to scores per pixel."""

from collections.abc import Iterable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

FLAT_VARIANCE = 1e-4  # Colour that varies less than this among neighbouring patches is no edge.
GUIDE_SCALE = 4  # Guide pixels across a patch. A finer guide prints the photo's texture into the labels.


def _local_mean(maps: Tensor) -> Tensor:
    return F.avg_pool2d(maps, 3, stride=1, padding=1, count_include_pad=False)


def bilinear_maps(scores: Iterable[Tensor], size: tuple[int, int]) -> Iterator[Tensor]:
    """Each of the maps `[h, w]` at `size`, one at a time so that memory does not grow with the classes."""
    return (F.interpolate(score[None, None], size, mode="bilinear")[0, 0] for score in scores)


def best_class(classes: Tensor, maps: Iterator[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """From one score map `[H, W]` for each of the rising `classes`: the best class, its score, and the runner-up's."""
    first = next(maps).clone()
    best, second = torch.full_like(first, int(classes[0])), torch.full_like(first, -torch.inf)
    spare = torch.empty_like(first)  # Floats that are written in place take half the time of masks.
    for class_id, score in zip(classes[1:].tolist(), maps, strict=False):
        second.clamp_min_(torch.minimum(first, score, out=spare))
        best.clamp_min_(torch.gt(score, first, out=spare).mul_(class_id))
        first.clamp_min_(score)
    return best.short().byte(), first, second


def guided_maps(scores: Tensor, photo: Tensor) -> Iterator[Tensor]:
    """Each of the maps `[K, rows, columns]` `GUIDE_SCALE` times larger, with edges that follow `photo` `[3, H, W]`."""
    guide = F.adaptive_avg_pool2d(photo, (scores.shape[1] * GUIDE_SCALE, scores.shape[2] * GUIDE_SCALE))
    return iter(follow_edges(scores[None], guide[None])[0])


def follow_edges(scores: Tensor, guide: Tensor) -> Tensor:
    """`scores` `[B, K, rows, columns]` at the size of the RGB `guide`, which is `GUIDE_SCALE` times theirs.

    A guided filter: fit the score as an affine function of colour in every 3×3 patches, and apply the fit to pixels.
    """

    def covariance(first: Tensor, second: Tensor) -> Tensor:
        return _local_mean(first * second) - _local_mean(first) * _local_mean(second)

    def enlarged(maps: Tensor) -> Tensor:
        return F.interpolate(maps, scale_factor=GUIDE_SCALE, mode="bilinear")

    colors = F.avg_pool2d(guide, GUIDE_SCALE).split(1, dim=1)
    spread = [[covariance(a, b) + (FLAT_VARIANCE if a is b else 0) for b in colors] for a in colors]
    slopes = _solve(spread, [covariance(color, scores) for color in colors])
    level = _local_mean(scores) - sum(slope * _local_mean(color) for slope, color in zip(slopes, colors, strict=True))
    return enlarged(level) + sum(enlarged(slope) * guide[:, [channel]] for channel, slope in enumerate(slopes))


def _solve(matrix: list[list[Tensor]], right: list[Tensor]) -> list[Tensor]:
    """A positive definite system at every place of the maps, by elimination, since ONNX has no solver."""
    (pivot, *row), *others = matrix
    if not others:
        return [right[0] / pivot]
    factors = [other[0] / pivot for other in others]
    reduced = [
        [a - factor * b for a, b in zip(other[1:], row, strict=True)]
        for other, factor in zip(others, factors, strict=True)
    ]
    rest = _solve(reduced, [value - factor * right[0] for value, factor in zip(right[1:], factors, strict=True)])
    return [(right[0] - sum(a * b for a, b in zip(row, rest, strict=True))) / pivot, *rest]
