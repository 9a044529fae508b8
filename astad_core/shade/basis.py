"""Basis styles: the few that lie farthest apart, so that rare styles count as much as common ones."""

import torch
from torch import Tensor


def farthest_points(points: Tensor, count: int) -> Tensor:
    """Indices of `min(count, N)` distinct rows of `points` `[N, D]`, each the farthest from those before it.

    The first is the farthest from the mean, so the choice needs no seed.
    """
    points = points.detach().cpu().double()
    chosen = torch.empty(min(count, len(points)), dtype=torch.long)
    gaps = (points - points.mean(0)).norm(dim=1)
    for place in range(len(chosen)):
        chosen[place] = index = gaps.argmax()
        to_newest = (points - points[index]).norm(dim=1)
        gaps = torch.minimum(gaps, to_newest) if place else to_newest
        gaps[index] = -1  # Never twice, even when all that is left are copies.
    return chosen
