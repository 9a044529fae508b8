"""Between tensors and pictures that people look at."""

import torch
from torch import Tensor

from .images import Pixels
from .labels.classes import ClassSet
from .labels.maps import resize_labels
from .labels.overlay import overlay


def to_pixels(image: Tensor) -> Pixels:
    """`[C, H, W]` in 0..1 to the nearest bytes `[H, W, C]`."""
    return image.movedim(0, -1).mul(255).add_(0.5).clamp_(0, 255).to(torch.uint8).cpu().numpy()


def from_pixels(pixels: Pixels) -> Tensor:
    """Bytes `[..., H, W, 3]` to `[..., 3, H, W]` in 0..1."""
    return torch.from_numpy(pixels).movedim(-1, -3).float().div_(255)


def draw_labels(image: Tensor, ids: Tensor, classes: ClassSet) -> Tensor:
    """`ids` `[h, w]` of any size over `image` `[3, H, W]`."""
    ids = resize_labels(ids[None], (image.shape[1], image.shape[2]))[0]
    return from_pixels(overlay(to_pixels(image), ids.numpy(), classes))
