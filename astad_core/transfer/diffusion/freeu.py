"""The FreeU variant that the authors apply to SD1.5's backbone features."""

import math
from functools import lru_cache

import torch
from torch import Tensor

# By output block: the boost of the first half of the channels, and the scale of the lowest frequencies.
FREEU_BLOCKS = {0: (1.2, 0.9), 3: (1.2, 0.9), 6: (1.2, 0.9), 9: (1.4, 0.2)}


@lru_cache(maxsize=16)
def _lowest_waves(height: int, width: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Cosines and sines `[waves, height * width]` of the 2×2 lowest Fourier bins."""
    y = torch.arange(height, dtype=torch.float64)[:, None] * (2 * math.pi / height)
    x = torch.arange(width, dtype=torch.float64) * (2 * math.pi / width)
    phases = torch.stack([(i * y + j * x).flatten() for i in range(min(2, height)) for j in range(min(2, width))])
    return (torch.cat([phases.cos(), phases.sin()]) / math.sqrt(height * width)).to(dtype).to(device)


def freeu(features: Tensor, boost: float, low_scale: float) -> Tensor:
    """Reweight `features` `[B, C, h, w]`. A projection does the FFT's work here, at any size and on any device."""
    _, channels, height, width = features.shape
    flat = features.flatten(2).to(torch.promote_types(features.dtype, torch.float32))
    waves = _lowest_waves(height, width, flat.dtype, flat.device)
    result = (flat @ waves.T * (low_scale - 1) @ waves).add_(flat)
    result[:, : channels // 2] *= boost
    return result.view(features.shape).to(features.dtype)
