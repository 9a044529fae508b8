"""Which real photos a pilot learns from, and which it scores. No picture does both."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from ..errors import AstadError
from ..files import file_hash, value_hash, write_json
from ..frames.listing import spread
from ..images import Pixels, read_image, write_png
from ..labels.dataset import Dataset, open_dataset
from ..labels.manifest import MANIFEST_NAME, manifest_header
from ..threads import on_every_core
from .lessons import Lessons
from .stages import Reporter

THUMBNAIL = (32, 32)
SAME_PICTURE = 0.1  # Thumbnails this close, as a share of their contrast, show the same picture.
ASIDE_EVERY, MOST_ASIDE = 4, 50

Item = TypeVar("Item")


def without_photos(dataset: Dataset, photos: Sequence[Path]) -> Dataset:
    """Drop frames that show one of `photos`, though it be renamed, resized or compressed again.

    Every frame is read, so a bad one is met before any training.
    """
    kept = _unlike(dataset.frames, lambda frame: dataset.read(frame)[0], photos)
    if not kept:
        raise AstadError(f"Every photo in {dataset.root} is learnt from, so none is left to score. Use fewer for that.")
    return replace(dataset, frames=tuple(kept))


def other_than(photos: Sequence[Path], scored: Sequence[Path]) -> list[Path]:
    """Those of `photos` that show none of `scored`."""
    return _unlike(photos, read_image, scored)


def set_aside(photos: Sequence[Path]) -> list[Path]:
    """A quarter of them, chosen by content so that renaming changes nothing."""
    distinct = [photo for _, photo in sorted({file_hash(photo): photo for photo in photos}.items())]
    if len(distinct) < 2:
        raise AstadError(
            "With no labelled `real` photos, the pilot keeps some photos aside to score. Give two or more."
        )
    return spread(distinct[::ASIDE_EVERY], MOST_ASIDE)


def labelled_by_prior(lessons: Lessons, folder: Path, reporter: Reporter) -> Dataset:
    """The photos of `lessons` with the labels that the prior is sure of, as a dataset below `folder`."""
    root = folder / value_hash([lessons.record, [photo.stem for photo in lessons.photos]])[:16]
    for number, (photo, read) in enumerate(zip(lessons.photos, lessons.labelled_photos(reporter), strict=True)):
        rgb, ids = read()
        name = f"{number:02}-{photo.stem}.png"
        write_png(root / "images" / name, np.asarray(Image.fromarray(rgb).resize(ids.shape[::-1])))
        write_png(root / "labels" / name, ids)
    write_json(root / MANIFEST_NAME, manifest_header(lessons.classes))
    return open_dataset(root)


def _unlike(items: Sequence[Item], read: Callable[[Item], Pixels], photos: Sequence[Path]) -> list[Item]:
    others = np.stack(list(on_every_core(lambda photo: _thumbnail(read_image(photo)), photos)))  # [P, values]
    limits = SAME_PICTURE * others.std(1) + 1

    def is_new(item: Item) -> bool:
        return bool((np.sqrt(np.square(others - _thumbnail(read(item))).mean(1)) > limits).all())

    return list(compress(items, on_every_core(is_new, items)))


def _thumbnail(rgb: Pixels) -> np.ndarray:
    return np.asarray(Image.fromarray(rgb).resize(THUMBNAIL, Image.Resampling.BILINEAR), np.float32).ravel()
