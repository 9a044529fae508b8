"""The terms of SHADE's objective (Eq. 1, 2 and 6).

Each is a sum over pixels. The caller divides by the count over all processes, which may be zero.
"""

import math

import torch
from torch import Tensor

from ..labels.classes import UNLABELLED


def cross_entropy(log_probs: Tensor, labels: Tensor) -> Tensor:
    """Summed over labelled pixels, averaged over views. `log_probs` is `[V, B, K, H, W]`, `labels` `[B, H, W]`."""
    labels = labels[:, None].long()
    labelled = labels != UNLABELLED
    # Unlike nll_loss, gather reads channels-last tensors in place, and is deterministic on a GPU.
    picked = log_probs.gather(2, (labels * labelled).expand(len(log_probs), -1, -1, -1, -1))
    return -(picked * labelled).sum() / len(log_probs)


def style_consistency(log_probs: Tensor) -> Tensor:
    """The Jensen-Shannon divergence between two views `[2, B, K, H, W]`, summed over pixels."""
    log_average = torch.logaddexp(*log_probs) - math.log(2)
    return (log_probs.exp() * (log_probs - log_average)).sum() / 2


def retrospection(features: Tensor, remembered: Tensor, things: Tensor) -> Tensor:
    """Squared distance from the pretrained network's features, summed over views and the cells of `things`.

    `features` is `[V, B, C, h, w]`, `remembered` `[B, C, h, w]`, `things` `[B, h, w]`. Channels are averaged, so
    that one weight suits backbones of any width.
    """
    return ((features - remembered).square().mean(2) * things).sum()
