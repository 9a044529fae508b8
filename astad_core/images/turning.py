"""The eight ways in which EXIF says that stored pixels are to be turned."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from ..errors import AstadError
from .opening import TIFF_SUFFIXES, Pixels, open_image

UPRIGHT = 1
# For each orientation: whether to swap the axes, and then the steps along rows and columns.
_TURNS = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def orientation_of(image: Image.Image) -> int:
    """From the header alone: a PNG's own `getexif` would decode its pixels."""
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return orientation if orientation in _TURNS else UPRIGHT


def read_orientation(path: Path) -> int:
    if path.suffix.lower() in TIFF_SUFFIXES:
        with suppress(AstadError), open_image(path) as image:
            return orientation_of(image)
        return UPRIGHT  # Pillow does not open one whose colours are floats.
    with open_image(path) as image:
        return orientation_of(image)


def turn_upright(stored: Pixels, orientation: int) -> Pixels:
    swap, rows, columns = _TURNS[orientation]
    return np.ascontiguousarray((stored.swapaxes(0, 1) if swap else stored)[::rows, ::columns])


def turn_back(upright: Pixels, orientation: int) -> Pixels:
    return turn_upright(upright, {6: 8, 8: 6}.get(orientation, orientation))
