"""What an image is, as far as its pixels tell."""

from pathlib import Path
from typing import Literal

import numpy as np

from ..errors import AstadError
from ..images import Pixels, is_flat, open_image, read_image

Texture = Literal["picture", "map", "shading"]  # A shading is depth, normals or a grey picture.

MIN_SIDE = 16
ROWS = 64
MAP_SAMENESS = 0.8  # In a map, at least this share of pixels equal their neighbour.


def texture_of(path: Path) -> Texture | None:
    """None for an image that is tiny, flat or unreadable."""
    try:
        with open_image(path) as image:
            if min(image.size) < MIN_SIDE:
                return None
            lossy = image.format == "JPEG"
            # Ids are small numbers, which would be lost on the way to 8-bit RGB.
            values = np.asarray(image)[..., None] if image.mode[0] in "1IP" else None
        rgb = read_image(path, at_least=(256, 256)) if values is None else None
    except AstadError:
        return None
    if rgb is None:
        assert values is not None
        return "map" if _is_patchy(_some_rows(values)) else "shading"
    rows = _some_rows(rgb)
    if (rows == rows[0, 0]).all() or (lossy and is_flat(rgb)):
        return None
    if not lossy and _is_patchy(rows):
        return "map"
    return "shading" if (rows == rows[..., :1]).all() or _holds_normals(rows) else "picture"


def _some_rows(pixels: np.ndarray) -> np.ndarray:
    return pixels[:: max(len(pixels) // ROWS, 1)]


def _is_patchy(rows: np.ndarray) -> bool:
    """Depth in 8 bits is patchy too, but has many values. So has an object rendered on a plain background."""
    changes = (rows[:, 1:] != rows[:, :-1]).any(-1)
    lone = changes[:, 1:] & changes[:, :-1]
    if changes.mean() > 1 - MAP_SAMENESS:
        return False
    values = len(np.unique(rows[:, 1:][changes], axis=0))
    return values <= 64 or (rows.shape[-1] > 1 and not (rows == rows[..., :1]).all() and lone.sum() < changes.sum() / 2)


def _holds_normals(rows: Pixels) -> bool:
    """Nearly every colour is a vector of length 1, or the filler for the sky."""
    lengths = np.linalg.norm(rows[rows.any(-1)] / 127.5 - 1, axis=-1)
    return bool((np.abs(lengths - 1) < 0.04).mean() > 0.6)
