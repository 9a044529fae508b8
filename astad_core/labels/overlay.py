"""Labels drawn over their image, to see by eye that the two agree."""

import numpy as np

from ..images import Pixels
from .classes import ClassSet


def overlay(rgb: Pixels, ids: Pixels, classes: ClassSet) -> Pixels:
    """Half image `[H, W, 3]`, half class colour, with full colour along boundaries so that a shift shows."""
    colors = classes.paint(ids)
    boundary = np.zeros(ids.shape, bool)
    boundary[1:] = ids[1:] != ids[:-1]
    boundary[:, 1:] |= ids[:, 1:] != ids[:, :-1]
    blended: Pixels = np.right_shift(rgb, 1)
    blended += colors >> 1
    edge = np.unravel_index(np.flatnonzero(boundary), ids.shape)  # Far quicker than indexing by the mask
    blended[edge] = colors[edge]
    return blended
