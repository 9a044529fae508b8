"""The size at which the diffusion model works."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

MEGAPIXELS = 0.5  # In units of 1024×1024, as elsewhere in ComfyUI
TILE = 64  # Pixels that the U-Net's coarsest grid folds into one token


def working_size(height: int, width: int, megapixels: float) -> tuple[int, int]:
    """The nearest whole number of tiles to that area. The picture is stretched a little to fit, never cropped."""
    tiles = megapixels * 1024 * 1024 / TILE**2
    elongation = min(max(height, width) / min(height, width), max(tiles, 1))
    short = max(1, round(math.sqrt(tiles / elongation)))
    long = max(1, round(math.sqrt(tiles * elongation)))
    return (short * TILE, long * TILE) if height <= width else (long * TILE, short * TILE)


def resize(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Resample `[B, C, H, W]` with no shift and no aliasing. Values may overshoot a little."""
    if images.shape[-2:] == size:
        return images
    if images.is_mps and torch.__version__ < "2.8":  # It cannot antialias there.
        return resize(images.cpu(), size).to(images.device)
    return F.interpolate(images, size=size, mode="bicubic", antialias=True)


def shrink_to(images: Tensor, megapixels: float) -> Tensor:
    """Scale `[B, C, H, W]` in 0..1 down to at most that area, keeping its shape."""
    height, width = images.shape[-2:]
    scale = min(1.0, math.sqrt(megapixels * 1024 * 1024 / (height * width)))
    return resize(images, (max(1, round(height * scale)), max(1, round(width * scale)))).clamp(0, 1)
