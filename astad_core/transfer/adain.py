"""Hybrid AdaIN (Eq. 14-17), as one affine map per class."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..labels.classes import UNLABELLED
from .moments import Moments, image_moments

EPSILON = 1e-5
GAMMA = 8.0  # The authors' γ in Eq. 15
HYBRID_STEPS = 15  # How many times the authors' run applies Eq. 17
BAND_PIXELS = 1 << 16  # Few enough for the looked-up gains to stay in the processor's cache.


class Affine(NamedTuple):
    """`gain * pixel + offset`, per frame, class and channel."""

    gain: Tensor  # [B, K, C]
    offset: Tensor  # [B, K, C]

    def toward(self, other: "Affine", weight: Tensor) -> "Affine":
        return Affine(self.gain.lerp(other.gain, weight), self.offset.lerp(other.offset, weight))

    def with_unlabelled(self, rest: "Affine") -> "Affine":
        """A row for every possible id: `rest` `[B, 1, C]` serves those beyond the classes."""
        batch, class_count, channels = self.gain.shape
        shape = (batch, UNLABELLED + 1 - class_count, channels)
        return Affine(*(torch.cat([own, other.expand(shape)], dim=1) for own, other in zip(self, rest, strict=True)))

    def apply(self, images: Tensor, labels: Tensor) -> Tensor:
        """Map `images` `[B, C, H, W]` by `labels` `[B, H, W]`. Needs a row for every id that occurs."""
        batch, channels, height, width = images.shape
        result = images.new_empty(batch, height, width, channels)
        rows = max(1, BAND_PIXELS // width) if images.is_cpu else height
        for pixels, ids, gain, offset, out in zip(images.movedim(1, -1), labels, *self, result, strict=True):
            for band, band_ids, band_out in zip(pixels.split(rows), ids.split(rows), out.split(rows), strict=True):
                index = band_ids.int()
                torch.addcmul(torch.embedding(offset, index), torch.embedding(gain, index), band, out=band_out)
        return result.movedim(-1, 1)


def identity(like: Tensor) -> Affine:
    return Affine(like.new_ones(1, 1, 1), like.new_zeros(1, 1, 1))


def alignment(content: Moments, style: Moments, gain_limits: tuple[Tensor, Tensor] | None = None) -> Affine:
    """Eq. 16: the map that gives each class of the content the style's mean and deviation."""
    gain = ((style.variance + EPSILON) / (content.variance + EPSILON)).sqrt()
    if gain_limits:
        gain = gain.clamp(*gain_limits)
    return Affine(gain, style.mean - gain * content.mean)


def preservation(content: Moments, style: Moments, gamma: float) -> Tensor:
    """Eq. 14-15: β `[B, K, 1]`, how much of each class stays as it is. It is 1 where either side lacks the class."""
    surplus = (content.share - style.share) / (content.share + style.share)
    return torch.where((content.share > 0) & (style.share > 0), torch.sigmoid(gamma * surplus), 1.0)


def hybrid_adain(latents: Tensor, labels: Tensor, content: Moments, style: Moments, beta: Tensor) -> Tensor:
    """Eq. 17 on `latents` `[B, C, h, w]`. Unlabelled pixels stay as they are."""
    unchanged = identity(latents)
    return alignment(content, style).toward(unchanged, beta).with_unlabelled(unchanged).apply(latents, labels)


def global_adain(latents: Tensor, style_latents: Tensor) -> Tensor:
    gain, offset = alignment(image_moments(latents), image_moments(style_latents))
    return torch.addcmul(offset.mT[..., None], gain.mT[..., None], latents)
