"""A tiny dataset and recipe that train in seconds."""

import numpy as np
from PIL import Image

from astad_core.images import write_png
from astad_core.labels.classes import CITYSCAPES
from astad_core.labels.dataset import open_dataset
from astad_core.segment.recipe import WITH_SHADE, Recipe

ROAD, SKY, CAR = 0, 10, 13
TINY = Recipe(
    weights="random",
    steps=4,
    batch_size=2,
    crop_size=32,
    short_side=0,
    keep_statistics=False,
    basis_epochs=1,
    **WITH_SHADE,
)
FROZEN = Recipe(model="frozen-dinov2-small", weights="random", short_side=112)
TINY_OPTIONS = [
    "--weights=random",
    "--steps=4",
    "--batch-size=2",
    "--crop-size=32",
    "--short-side=0",
    "--no-keep-statistics",
    "--shade",
]


def block_frame(seed, size=(40, 56)):
    """Blocks of road, sky and car in their own colours, with noise and an unlabelled band."""
    random = np.random.default_rng(seed)
    blocks = random.choice(np.array([ROAD, SKY, CAR], np.uint8), (2, 3))
    ids = np.array(Image.fromarray(blocks).resize(size[::-1], Image.Resampling.NEAREST))
    rgb = CITYSCAPES.paint(ids) + random.integers(0, 40, (*size, 3), np.uint8)
    ids[: 1 + seed % 12] = 255
    return rgb, ids


def write_frames(root, frames):
    """Write (rgb, ids) pairs as a dataset of trainIds, and open it."""
    for index, (rgb, ids) in enumerate(frames):
        write_png(root / "images" / f"frame{index}.png", rgb)
        write_png(root / "labels" / f"frame{index}.png", ids)
    return open_dataset(root, "trainids")


def block_dataset(root, seeds=range(4)):
    return write_frames(root, map(block_frame, seeds))


def split_dataset(root):
    """Two frames for training, and one each for validation and testing."""
    for seed, split in enumerate(("train", "train", "val", "test")):
        for folder, pixels in zip(("images", "labels"), block_frame(seed), strict=True):
            write_png(root / folder / split / f"frame{seed}.png", pixels)
    return open_dataset(root, "trainids")
