"""Hybrid AdaIN (Eq. 14-17), and the global AdaIN of the early steps."""

import torch
from torch import Tensor

from ..moments import Moments, class_members, image_moments

EPSILON = 1e-5
GAMMA = 8.0  # The authors' γ in Eq. 15
HYBRID_STEPS = 15  # How many times the authors' run applies Eq. 17


def _alignment(content: Moments, style: Moments) -> tuple[Tensor, Tensor]:
    """Eq. 16: the gain and offset `[B, K, C]` that give each class of the content the style's mean and deviation."""
    gain = ((style.variance + EPSILON) / (content.variance + EPSILON)).sqrt()
    return gain, style.mean - gain * content.mean


def preservation(content: Moments, style: Moments, gamma: float) -> Tensor:
    """Eq. 14-15: β `[B, K, 1]`, how much of each class stays as it is. It is 1 where either side lacks the class."""
    surplus = (content.share - style.share) / (content.share + style.share)
    return torch.where((content.share > 0) & (style.share > 0), torch.sigmoid(gamma * surplus), 1.0)


def hybrid_adain(latents: Tensor, labels: Tensor, content: Moments, style: Moments, beta: Tensor) -> Tensor:
    """Eq. 17 on `latents` `[B, C, h, w]`. Unlabelled pixels stay as they are."""
    gain, offset = _alignment(content, style)
    members = class_members(labels, beta.shape[1], latents.dtype)
    gain, offset = ((((1 - beta) * part).mT @ members).view(latents.shape) for part in (gain - 1, offset))
    return torch.addcmul(latents + offset, gain, latents)


def global_adain(latents: Tensor, style_latents: Tensor) -> Tensor:
    gain, offset = _alignment(image_moments(latents), image_moments(style_latents))
    return torch.addcmul(offset.mT[..., None], gain.mT[..., None], latents)
