"""The pilot's design: which frames it trains on, which photos it scores, and what the scores say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
from PIL import Image

from ..errors import AstadError
from ..images import Pixels, read_image
from ..labels.dataset import Dataset
from ..scores.segmentation import SegmentationScores
from ..seeds import named_seed
from .crops import read_ahead
from .recipe import WITHOUT_SHADE, Recipe

THUMBNAIL = (32, 32)
SAME_PICTURE = 0.1  # Thumbnails this close, as a share of their contrast, show the same picture.


@dataclass(frozen=True)
class Arm:
    restyled: bool
    shade: bool

    @property
    def name(self) -> str:
        return ("restyled" if self.restyled else "original") + ("+shade" if self.shade else "")

    def recipe(self, base: Recipe, seed: int) -> Recipe:
        """Arms with one seed share their starting weights and their crops."""
        return replace(base, seed=seed, **({} if self.shade else WITHOUT_SHADE))


ARMS = (Arm(False, False), Arm(True, False), Arm(False, True), Arm(True, True))
# Each comparison flips one switch: (with, without).
COMPARISONS = {
    "restyling": ("restyled", "original"),
    "SHADE": ("original+shade", "original"),
    "restyling, given SHADE": ("restyled+shade", "original+shade"),
    "SHADE, given restyling": ("restyled+shade", "restyled"),
}


def subset(dataset: Dataset, count: int, seed: int) -> Dataset:
    """A seeded sample of at most `count` frames, in name order."""
    drawn = sorted(dataset.frames, key=lambda frame: named_seed(seed, f"pilot/{frame.name}"))[:count]
    return replace(dataset, frames=tuple(sorted(drawn, key=lambda frame: frame.name)))


def without_photos(dataset: Dataset, photos: Sequence[Path]) -> Dataset:
    """Drop frames that show one of `photos`, though it be renamed, resized or compressed again.

    Every frame is read, so a bad one is met before any training.
    """
    references = np.stack(list(read_ahead(lambda photo: _thumbnail(read_image(photo)), photos)))  # [P, values]
    limits = SAME_PICTURE * references.std(1) + 1
    thumbnails = read_ahead(lambda frame: _thumbnail(dataset.read(frame)[0]), dataset.frames)
    kept = tuple(
        frame
        for frame, thumbnail in zip(dataset.frames, thumbnails, strict=True)
        if (np.sqrt(np.square(references - thumbnail).mean(1)) > limits).all()
    )
    if not kept:
        raise AstadError(
            f"Every photo in {dataset.root} is a reference, so none is left to score. Use fewer references."
        )
    return replace(dataset, frames=kept)


def _thumbnail(rgb: Pixels) -> np.ndarray:
    return np.asarray(Image.fromarray(rgb).resize(THUMBNAIL, Image.Resampling.BILINEAR), np.float32).ravel()


def over_seeds(values: Sequence[float]) -> dict[str, object]:
    """One value per seed. One seed has no deviation."""
    return {"mean": fmean(values), "deviation": stdev(values) if len(values) > 1 else None, "values": list(values)}


def summarise(scores: dict[str, list[SegmentationScores]]) -> dict[str, object]:
    """One real set's results, from each arm's scores in seed order. Gains are paired by seed."""
    arms = {
        arm: {
            "mean_iou": over_seeds([run.mean_iou for run in runs]),
            "accuracy": over_seeds([run.accuracy for run in runs]),
            "iou": {
                name: None if iou is None else fmean(run.iou[name] or 0.0 for run in runs)
                for name, iou in runs[0].iou.items()
            },
        }
        for arm, runs in scores.items()
    }
    gains = {
        name: over_seeds([on.mean_iou - off.mean_iou for on, off in zip(scores[first], scores[second], strict=True)])
        for name, (first, second) in COMPARISONS.items()
    }
    return {"arms": arms, "gains": gains}
