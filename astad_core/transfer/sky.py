"""The sky of a night photo, which the prior often misses."""

import torch
from torch import Tensor

from ..labels.classes import UNLABELLED, ClassSet
from .photos import Photo

TOP = 0.15  # The share of a photo's height that may stand for its sky
DIM, DARK = 0.19, 0.13  # At night, the median pixel is dim, and at least a quarter of the top is dark.
CLEAR_SHARE = 0.015  # At night, a smaller sky is more likely a lamp's glow.


def with_night_sky(photo: Photo, classes: ClassSet) -> Tensor:
    """The photo's labels `[H, W]`. Where it is dark and they hold little sky, the dark of its top stands for that."""
    sky, small = classes.sky, photo.thumbnail.mean(0)
    is_night = small.median() < DIM and small[: round(TOP * len(small))].quantile(0.25) < DARK
    if sky is None or not is_night or (photo.labels == sky).float().mean() >= CLEAR_SHARE:
        return photo.labels
    labels = photo.labels.masked_fill(photo.labels == sky, UNLABELLED)
    rows = max(1, round(TOP * len(labels)))
    labels[:rows] = torch.where(photo.pixels[:, :rows].mean(0) < DARK, sky, labels[:rows])
    return labels
