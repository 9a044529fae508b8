"""How well one picture could follow another in a video."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import AstadError
from ..files import file_stamp
from ..images import Pixels, is_flat, read_image

THUMBNAIL = (48, 32)
REACH = (4, 10)  # How far the view may move between frames, in rows and columns of the thumbnail
MOST_COLOR_CHANGE = 32  # Levels. The same view in other weather is no next frame.


def thumbnail(path: Path) -> Pixels | None:
    """None if the picture is unreadable or blank."""
    try:
        return _thumbnail(path, file_stamp(path))
    except (AstadError, OSError):
        return None


@lru_cache(maxsize=4096)
def _thumbnail(path: Path, stamp: tuple[int, int]) -> Pixels | None:
    small = np.asarray(Image.fromarray(read_image(path, THUMBNAIL)).resize(THUMBNAIL, Image.Resampling.BOX))
    return None if is_flat(small) else small


def likeness(first: Pixels, second: Pixels) -> float:
    """The correlation of two thumbnails' detail, at the shift where it is greatest."""
    if np.abs(first.mean((0, 1)) - second.mean((0, 1))).max() > MOST_COLOR_CHANGE:
        return 0
    size = (THUMBNAIL[1] + REACH[0], THUMBNAIL[0] + REACH[1])
    a, b = _detail(first), _detail(second)
    spectra = np.fft.rfft2(np.stack([a, a * a, np.ones_like(a), b, b * b]), size)
    product, energy_a, energy_b = np.fft.irfft2(spectra[[0, 1, 2]] * spectra[[3, 2, 4]].conj(), size)
    shifts = np.ix_(*(np.arange(-reach, reach + 1) for reach in REACH))
    return float((product[shifts] / np.sqrt(np.maximum(energy_a[shifts] * energy_b[shifts], 1))).max())


def _detail(thumbnail: Pixels) -> np.ndarray:
    """Changes along each row, since all streets have the same bright top and dark bottom. Strong edges are damped."""
    grey = thumbnail.mean(-1)
    change = np.zeros_like(grey)
    change[:, 1:-1] = grey[:, 2:] - grey[:, :-2]
    return np.sign(change) * np.sqrt(np.abs(change))
