"""Pictures and labels as NumPy, Pillow and torchvision hold them, to and from our tensors."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from .errors import AstadError
from .labels.classes import UNLABELLED

OVERSHOOT = 0.25  # Bicubic resizing leaves values a little outside 0..1. Normalising leaves them far outside.


def as_frames(image: Any) -> Tensor:
    """`[B, 3, H, W]` as bytes or in 0..1. A tensor has its channels first, and anything else has them last."""
    if isinstance(image, Image.Image):
        image = image.convert("RGB")
    pixels = _tensor(image)
    if pixels.ndim not in (3, 4) or pixels.shape[-3 if isinstance(image, Tensor) else -1] != 3:
        wanted = "[3, H, W] or [B, 3, H, W]" if isinstance(image, Tensor) else "[H, W, 3] or [B, H, W, 3]"
        raise AstadError(f"The image's shape is {list(pixels.shape)}, but it must be RGB: {wanted}.")
    frames = pixels if isinstance(image, Tensor) else pixels.movedim(-1, -3)
    frames = frames if frames.ndim == 4 else frames[None]
    if frames.dtype == torch.uint8:
        return frames
    if not frames.is_floating_point() or frames.min() < -OVERSHOOT or frames.max() > 1 + OVERSHOOT:
        raise AstadError("The image must hold bytes, or floats from 0 to 1. Restyle it before normalising it.")
    return frames.float().clamp(0, 1)


def as_ids(labels: Any, class_count: int) -> Tensor:
    """`[B, H, W]` bytes, from `[H, W]` with any leading dimensions."""
    ids = _tensor(labels).cpu()
    if ids.ndim < 2 or ids.is_floating_point():
        raise AstadError("The labels must hold one whole class id for each pixel. Do not scale them as an image.")
    # Adding 1 wraps UNLABELLED to 0, so that one quick pass clears a map of bytes.
    is_clear = ids.dtype == torch.uint8 and ids.numel() and int((ids + 1).max()) <= class_count
    if not is_clear and (strays := (ids < 0) | ((ids >= class_count) & (ids != UNLABELLED))).any():
        raise AstadError(
            f"The labels hold {ids[strays][0]}, but class ids run from 0 to {class_count - 1}, with {UNLABELLED} for "
            "unlabelled. Pass the label file's path to have it decoded."
        )
    return ids.reshape(-1, *ids.shape[-2:]).byte()


def like(image: Any, frames: Tensor) -> Any:
    """`frames` `[B, 3, H, W]`, which are bytes if `image` is, in its kind, type and shape."""
    if isinstance(image, Tensor):
        return frames.reshape(image.shape).to(image.device, image.dtype).as_subclass(type(image))
    pixels = frames.movedim(1, -1).cpu().numpy()
    if isinstance(image, Image.Image):
        return Image.fromarray(pixels[0])
    return np.ascontiguousarray(pixels.reshape(image.shape), image.dtype)


def _tensor(values: Any) -> Tensor:
    if isinstance(values, Tensor):
        return values.as_subclass(Tensor).detach()
    array = np.require(values, requirements=("C", "W"))  # A flipped or read-only array cannot become a tensor.
    return torch.from_numpy(array.astype(np.int32) if array.dtype == np.uint16 else array)
