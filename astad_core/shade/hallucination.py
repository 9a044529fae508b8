"""Style hallucination (SHADE Eq. 4-5). A style is the mean and deviation of each channel, joined as `[2C]`."""

import numpy as np
import torch
from torch import Tensor

VARIANCE_FLOOR = 1e-6  # A channel that a ReLU has switched off has no variance.


def dirichlet_weights(rows: int, basis_size: int, seed: int) -> Tensor:
    """Mixing weights `[rows, basis_size]` from Dirichlet(1 / basis_size): most of a row falls on a few styles."""
    # NumPy's sampler is exact at tiny concentrations, where the usual ratio of gamma draws underflows.
    weights = np.random.default_rng(seed % 2**64).dirichlet(np.full(basis_size, 1 / basis_size), rows)
    return torch.from_numpy(weights).float()


def styles_of(features: Tensor) -> Tensor:
    """The styles `[B, 2C]` of feature maps `[B, C, H, W]`, in float32 or better."""
    features = features.to(torch.promote_types(features.dtype, torch.float32))
    mean = features.mean((2, 3), keepdim=True)
    variance = (features - mean).square().mean((2, 3))
    return torch.cat([mean.flatten(1), (variance + VARIANCE_FLOOR).sqrt()], dim=1)


def with_styles(features: Tensor, styles: Tensor) -> Tensor:
    """Give feature maps `[B, C, H, W]` new styles `[B, 2C]`. No gradient flows through the old statistics."""
    mean, deviation = styles_of(features.detach())[..., None, None].chunk(2, dim=1)
    new_mean, new_deviation = styles[..., None, None].chunk(2, dim=1)
    gain = new_deviation / deviation
    return torch.addcmul(new_mean - gain * mean, features, gain).to(features.dtype)
