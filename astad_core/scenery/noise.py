"""Smooth random fields, for clouds and wear."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Field = NDArray[np.float32]


def smooth_noise(rng: np.random.Generator, size: tuple[int, int], cells: int, octaves: int) -> Field:
    """A field `[H, W]` of about unit spread for `size` (width, height), whose coarsest layer has `cells` per side."""
    field = np.zeros((cells, cells), np.float32)
    for octave in range(octaves):
        side = cells << octave
        field = _resized(field, (side, side)) + 0.55**octave * rng.standard_normal((side, side), np.float32)
    return _resized(field, size)


def _resized(field: Field, size: tuple[int, int]) -> Field:
    return np.asarray(Image.fromarray(field).resize(size, Image.Resampling.BICUBIC))
