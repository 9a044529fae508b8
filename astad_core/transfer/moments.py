"""Per-class channel statistics."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from ..labels.classes import UNLABELLED


class Moments(NamedTuple):
    """A class that is absent has a share of 0."""

    share: Tensor  # [B, K, 1], of all pixels
    mean: Tensor  # [B, K, C]
    variance: Tensor  # [B, K, C]

    def to(self, like: Tensor) -> "Moments":
        return Moments(*(part.to(like) for part in self))

    def rows(self, rows: Sequence[int]) -> "Moments":
        return Moments(*(part[list(rows)] for part in self))

    def merged(self, dim: int) -> "Moments":
        """The statistics of the union of the images (`dim` 0) or of the classes (`dim` 1)."""
        total = self.share.sum(dim, keepdim=True)
        weight = self.share / total.clamp_min(1e-12)
        mean = (weight * self.mean).sum(dim, keepdim=True)
        variance = (weight * (self.variance + (self.mean - mean) ** 2)).sum(dim, keepdim=True)
        return Moments(total / len(self.share) if dim == 0 else total, mean, variance)


def join_moments(parts: Sequence[Moments]) -> Moments:
    return Moments(*map(torch.cat, zip(*parts, strict=True)))


def class_members(labels: Tensor, class_count: int, dtype: torch.dtype) -> Tensor:
    """One-hot `[B, K, N]` of labels `[B, h, w]`. Sums through it are repeatable on a GPU, unlike atomic adds."""
    classes = torch.arange(class_count, dtype=labels.dtype, device=labels.device)
    return (labels.flatten(1)[:, None] == classes[:, None]).to(dtype)


def class_moments(images: Tensor, labels: Tensor, class_count: int) -> Moments:
    """Statistics of `images` `[B, C, h, w]` under `labels` `[B, h, w]`. One image may serve several label maps."""
    pixels = rearrange(images, "b c h w -> b (h w) c")
    members = class_members(labels, class_count, images.dtype)
    count = members.sum(-1, keepdim=True)
    mean = members @ pixels / count.clamp_min(1)
    variance = members @ (pixels - members.mT @ mean) ** 2 / count.clamp_min(1)
    return Moments(count / pixels.shape[1], mean, variance)


def image_moments(images: Tensor) -> Moments:
    """Statistics of whole `images` `[B, C, h, w]`, as a single class."""
    variance, mean = torch.var_mean(images, dim=(2, 3), correction=0)
    return Moments(images.new_ones(len(images), 1, 1), mean[:, None], variance[:, None])


def erode(labels: Tensor) -> Tensor:
    """Unlabel each pixel of `[B, h, w]` that lies on the image's edge or beside another class."""
    padded = F.pad(labels, (1, 1, 1, 1), value=UNLABELLED)
    neighbours = torch.stack([padded[:, :-2, 1:-1], padded[:, 2:, 1:-1], padded[:, 1:-1, :-2], padded[:, 1:-1, 2:]])
    return labels.masked_fill((neighbours != labels).any(0), UNLABELLED)
