"""The terms of SHADE's objective (Eq. 1, 2 and 6).

Each is a sum over pixels. The caller divides by the count over all processes, which may be zero.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ..labels.classes import UNLABELLED

PURE_SHARE = 0.75  # Retrospection takes a cell only if one class fills this much of it.


def cross_entropy(log_probs: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Of `log_probs` `[V, B, K, H, W]`, averaged over views. `labels` and their `weights` are `[B, H, W]`."""
    labels = labels[:, None].long()
    labelled = labels != UNLABELLED
    # Unlike nll_loss, gather reads channels-last tensors in place, and is deterministic on a GPU.
    picked = log_probs.gather(2, (labels * labelled).expand(len(log_probs), -1, -1, -1, -1))
    return -(picked * (labelled * weights[:, None])).sum() / len(log_probs)


def style_consistency(log_probs: Tensor) -> Tensor:
    """The Jensen-Shannon divergence between two views `[2, B, K, H, W]`, summed over pixels."""
    log_average = torch.logaddexp(*log_probs) - math.log(2)
    return (log_probs.exp() * (log_probs - log_average)).sum() / 2


def cells_of_things(labels: Tensor, things: list[int], grid: tuple[int, int]) -> Tensor:
    """Which cells `[B, h, w]` of `grid` are mostly one of the classes `things`, in `labels` `[B, H, W]`."""
    cells = torch.zeros(len(labels), *grid, dtype=torch.bool)
    for class_id in things:
        if (mask := labels == class_id).any():
            cells |= F.adaptive_avg_pool2d(mask.float(), grid) >= PURE_SHARE
    return cells


def retrospection(features: Tensor, remembered: Tensor, things: Tensor) -> Tensor:
    """Squared distance from the pretrained features, averaged over views and summed over the cells of `things`.

    `features` is `[V, B, C, h, w]`, `remembered` `[B, C, h, w]`, `things` `[B, h, w]`. Channels are averaged, so
    that one weight suits backbones of any width.
    """
    return ((features - remembered).square().mean(2) * things).sum() / len(features)
