"""Pick a few photos that span the looks of many, as SHADE picks its basis styles."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from ..images import open_image
from ..shade.basis import farthest_points

CHOSEN_PHOTOS = 8
MAX_PHOTOS = 64
THUMBNAIL = (48, 48)
BANDS = 3  # Roughly the sky, the street's sides and the road


def choose_photos(photos: Sequence[Path], count: int) -> list[Path]:
    """At most `count` of `photos`, in their order, by farthest-point sampling of colour means and deviations."""
    if len(photos) <= count:
        return list(photos)
    with ThreadPoolExecutor() as pool:
        styles = torch.stack(list(pool.map(_style, photos)))
    return [photos[index] for index in sorted(farthest_points(styles, count).tolist())]


def _style(path: Path) -> torch.Tensor:
    with open_image(path) as image:
        image.draft("RGB", THUMBNAIL)  # A JPEG then decodes at an eighth of its size.
        bands = torch.tensor(np.asarray(image.convert("RGB").resize(THUMBNAIL))).view(BANDS, -1, 3) / 255
    return torch.cat(torch.std_mean(bands, dim=1)).flatten()
