"""Other ways to change frames, for `color` and the gap to be judged against. Needs albumentations."""

import os
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageFilter

from astad_core.images import Pixels

Alter = Callable[[Pixels], Pixels]
ALBUMENTATIONS = {
    "FDA": ("FDA", "fda_metadata"),
    "histogram matching": ("HistogramMatching", "hm_metadata"),
    "pixel distribution adaptation": ("PixelDistributionAdaptation", "pda_metadata"),
}


def albumentation(name: str, references: Sequence[Pixels]) -> Alter:
    """With its default settings, applied to every frame. It draws one of the references each time."""
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations

    kind, key = ALBUMENTATIONS[name]
    transform = getattr(albumentations, kind)(p=1)
    transform.set_random_seed(0)
    return lambda rgb: transform(image=rgb, **{key: list(references)})["image"]


def blur(radius: float) -> Alter:
    return lambda rgb: np.array(Image.fromarray(rgb).filter(ImageFilter.GaussianBlur(radius)))


def noise(levels: float) -> Alter:
    random = np.random.default_rng(0)
    return lambda rgb: (rgb + levels * random.standard_normal(rgb.shape, np.float32)).round().clip(0, 255).astype("u1")
