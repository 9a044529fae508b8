"""Between tensors and pictures that people look at."""

import torch
from torch import Tensor

from .images import Pixels
from .labels.classes import ClassSet
from .labels.maps import resize_labels
from .labels.overlay import overlay

BAND_PIXELS = 1 << 17  # Few enough for intermediate results to stay in the processor's cache


def as_unit(values: Tensor) -> Tensor:
    """Bytes or floats, in 0..1."""
    return values if values.is_floating_point() else values.float().div_(255)


def as_bytes(values: Tensor) -> Tensor:
    """Floats in 0..1 as the nearest bytes."""
    if not values.is_floating_point():
        return values
    return values.mul(255).add_(0.5).clamp_(0, 255).short().byte()  # Straight to bytes takes three times as long.


def is_finite(values: Tensor) -> bool:
    """Whether bytes or floats hold no NaN and no infinity. One sum is far quicker than testing each."""
    return not values.is_floating_point() or bool(values.sum().isfinite())


def unit_planes(picture: Tensor) -> Tensor:
    """A copy in 0..1 with each channel in one piece, which makes arithmetic several times quicker."""
    if picture.is_floating_point():
        return torch.clamp(picture, 0, 1, out=picture.new_empty(picture.shape))
    return picture.to(torch.float32, memory_format=torch.contiguous_format).div_(255)


def gathered(planes: Tensor, places: Tensor) -> Tensor:
    """`planes[:, places]` for `planes` `[C, N]` and `places` `[M]`, several times quicker."""
    result = planes.new_empty(len(planes), len(places))
    for plane, out in zip(planes, result, strict=True):
        torch.index_select(plane, 0, places, out=out)
    return result


def to_pixels(image: Tensor) -> Pixels:
    """`[C, H, W]`, as bytes or in 0..1, to the nearest bytes `[H, W, C]`."""
    rows = image.movedim(0, -1)
    bands = rows.split(max(1, BAND_PIXELS // rows.shape[1])) if rows.is_cpu and rows.is_floating_point() else [rows]
    return (as_bytes(rows) if len(bands) == 1 else torch.cat(list(map(as_bytes, bands)))).cpu().numpy()


def as_planes(pixels: Pixels) -> Tensor:
    """Bytes `[..., H, W, 3]` seen as `[..., 3, H, W]`, with no copy."""
    return torch.from_numpy(pixels).movedim(-1, -3)


def from_pixels(pixels: Pixels) -> Tensor:
    """Bytes `[..., H, W, 3]` to `[..., 3, H, W]` in 0..1."""
    return as_unit(as_planes(pixels))


def draw_labels(image: Tensor, ids: Tensor, classes: ClassSet) -> Tensor:
    """`ids` `[h, w]` of any size over `image` `[3, H, W]`."""
    ids = resize_labels(ids[None], (image.shape[1], image.shape[2]))[0]
    return from_pixels(overlay(to_pixels(image), ids.numpy(), classes))
