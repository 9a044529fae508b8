"""Whether the boundaries in a label map lie on the edges in a picture."""

import math
import statistics
from collections.abc import Sequence

import numpy as np
from PIL import Image

from ..images import Pixels

WORKING_PIXELS = 384 * 216
SHIFTS = (4, 7, 10)  # In working pixels
MIN_BOUNDARY = 100
MIN_CHANGE = 4  # Summed over the channels. In a flatter picture there is nothing to line up with.
LEAST_FIT, LEAST_FIT_OF_ONE = 0.56, 0.54  # Right labels score 0.59 to 0.86, and another frame's about 0.51.


def edge_fit(rgb: Pixels, ids: Pixels) -> float | None:
    """How often the picture changes more across a label boundary than a few pixels beside it.

    That is a half for unrelated labels. None if there is too little boundary or contrast to tell.
    """
    step = max(round(math.sqrt(ids.size / WORKING_PIXELS)), 1)
    picture = np.asarray(Image.fromarray(rgb).reduce(step), np.int16)
    labels = ids[step // 2 :: step, step // 2 :: step]
    picture = picture[: labels.shape[0], : labels.shape[1]]
    across = [_changes(picture, labels), _changes(picture.swapaxes(0, 1), labels.T)]
    on, beside = (np.concatenate(changes, axis=-1) for changes in zip(*across, strict=True))
    if len(on) < MIN_BOUNDARY or max(on.mean(), beside.mean()) < MIN_CHANGE:
        return None
    return float((on > beside).mean() + (on == beside).mean() / 2)


def is_misplaced(fits: Sequence[float | None]) -> bool:
    """Whether some frames with these `edge_fit`s have the wrong labels. It takes more to condemn one than several."""
    known = [fit for fit in fits if fit is not None]
    return bool(known) and statistics.median(known) < (LEAST_FIT if len(known) >= 3 else LEAST_FIT_OF_ONE)


def _changes(picture: np.ndarray, labels: Pixels) -> tuple[np.ndarray, np.ndarray]:
    """The change along rows at each boundary `[N]`, and at each shift from it `[shifts, N]`."""
    rows, columns = np.nonzero(labels[:, 1:] != labels[:, :-1])
    reach = max(SHIFTS) + 2
    inner = (columns >= reach) & (columns < labels.shape[1] - reach)
    offsets = np.array([0, *SHIFTS, *(-shift for shift in SHIFTS)])
    rows, columns = rows[inner], columns[inner] + offsets[:, None]
    changes = np.abs(picture[rows, columns + 2] - picture[rows, columns - 1]).sum(-1)
    return changes[0], changes[1:]
