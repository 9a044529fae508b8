"""The pilot's design: its arms, which frames they train on, and what the scores say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

from ..labels.dataset import Dataset
from ..scores.segmentation import SegmentationScores
from ..seeds import named_seed
from .recipe import PRESETS, WITHOUT_SHADE, Recipe

ORIGINAL, PLAIN, RESTYLED = "original", "plain-color", "restyled"  # Kinds of frames


@dataclass(frozen=True)
class Arm:
    frames: str
    shade: bool = False
    photos: bool = False
    frozen: bool = False  # The default of `astad train`, in place of the pilot's own model

    @property
    def name(self) -> str:
        switches = [switch for switch in ("shade", "photos", "frozen") if getattr(self, switch)]
        return "+".join([self.frames, *switches])

    def recipe(self, base: Recipe, seed: int) -> Recipe:
        """`base` has SHADE on. Arms with one seed and one model share their starting weights."""
        if self.frozen:
            return replace(PRESETS["accurate"], seed=seed)
        return replace(base, seed=seed, **({} if self.shade else WITHOUT_SHADE))


ARMS = {
    arm.name: arm
    for arm in (
        Arm(ORIGINAL),
        Arm(PLAIN),
        Arm(RESTYLED),
        Arm(ORIGINAL, shade=True),
        Arm(RESTYLED, shade=True),
        Arm(ORIGINAL, photos=True),
        Arm(RESTYLED, photos=True),
        Arm(ORIGINAL, photos=True, frozen=True),
    )
}
# Each comparison changes one thing: (with, without).
COMPARISONS = {
    "plain colour": ("plain-color", "original"),
    "restyling": ("restyled", "original"),
    "restyling, over plain colour": ("restyled", "plain-color"),
    "SHADE": ("original+shade", "original"),
    "restyling, given SHADE": ("restyled+shade", "original+shade"),
    "SHADE, given restyling": ("restyled+shade", "restyled"),
    "photos": ("original+photos", "original"),
    "restyling, given photos": ("restyled+photos", "original+photos"),
    "a frozen DINOv2": ("original+photos+frozen", "original+photos"),
}


def subset(dataset: Dataset, count: int, seed: int) -> Dataset:
    """A seeded sample of at most `count` frames, in name order."""
    drawn = sorted(dataset.frames, key=lambda frame: named_seed(seed, f"pilot/{frame.name}"))[:count]
    return replace(dataset, frames=tuple(sorted(drawn, key=lambda frame: frame.name)))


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
        if first in scores and second in scores
    }
    return {"arms": arms, "gains": gains}
