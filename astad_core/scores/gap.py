"""The gap: how far a dataset's classes look from the same classes in real photos."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..labels.classes import ClassSet
from ..prior.encoder import Encoder, load_encoder
from .gap_features import GAP_ENCODER, Features, Labelled, class_features

MEANING = (
    "The squared distance from each class's mean features to those in the photos, in percent of the photos' own "
    "variance. Lower is closer, and other photos of the same kind score near 0."
)
MIN_PHOTO_SHARE = 0.005  # A class that covers less of the photos is too unsure to measure.
FOLDS = 10  # The noise comes from leaving out each tenth of the frames and photos in turn.
MIN_FLOOR_PHOTOS = 4


@dataclass(frozen=True)
class Gap:
    gap: float
    noise: float  # Its standard error
    change: float  # From the first dataset's gap
    change_noise: float  # Far less than `noise` where both show the same scenes in the same order
    by_class: dict[str, float]  # Empty if the frames and photos share no class. Whole pictures are then compared.
    pictures: int


@dataclass(frozen=True)
class Gaps:
    datasets: list[Gap]  # In the order given
    floor: Gap | None  # Half of the photos against the other half, if there are enough
    photos: int


def measure_gaps(
    datasets: Sequence[Iterable[Labelled]],
    photos: Iterable[Labelled],
    classes: ClassSet,
    encoder: Encoder | None = None,
) -> Gaps:
    """Each dataset's gap to `photos`, whose labels may be the prior's. `encoder` is GAP_ENCODER, if it is loaded."""
    encoder = encoder or load_encoder(GAP_ENCODER)
    real = class_features(encoder, photos, classes)
    return compare_features([class_features(encoder, frames, classes) for frames in datasets], real, classes)


def compare_features(datasets: Sequence[Features], photos: Features, classes: ClassSet) -> Gaps:
    """All datasets are measured on the same classes, weighted by the root of their share of the photos."""
    shares = photos.counts.sum(0) / photos.counts[:, -1].sum()
    shown = torch.stack([_is_shown(side) for side in (photos, *datasets)]).all(0) & (shares >= MIN_PHOTO_SHARE)
    shown[-1] = not shown[:-1].any()
    weights = (shares.sqrt() * shown).double()
    patch_count = photos.counts[:, -1].sum()
    mean = photos.sums[:, -1].sum(0) / patch_count
    deviation = (photos.squares.sum(0) / patch_count - mean**2).clamp_min(1e-8).sqrt()

    def distances(first: Features, second: Features) -> Tensor:
        return 100 * _folded_distances(*(_standardised(side, mean, deviation) for side in (first, second)))

    by_dataset = [distances(frames, photos) for frames in datasets]
    gaps = [
        _summary(own, by_dataset[0], weights, classes, len(frames.counts))
        for own, frames in zip(by_dataset, datasets, strict=True)
    ]
    floor = None
    if len(photos.counts) >= MIN_FLOOR_PHOTOS:
        halves = distances(photos.rows(slice(0, None, 2)), photos.rows(slice(1, None, 2)))
        floor = _summary(halves, halves, weights, classes, len(photos.counts) // 2) if halves[0] @ weights else None
    return Gaps(gaps, floor, len(photos.counts))


def _is_shown(side: Features) -> Tensor:
    """`[K + 1]`: whether a class fills a patch in two pictures, or in the only one."""
    return (side.counts >= 1).sum(0) >= min(2, len(side.counts))


def _standardised(side: Features, mean: Tensor, deviation: Tensor) -> Features:
    return side._replace(sums=(side.sums - side.counts[..., None] * mean) / (deviation * len(mean) ** 0.5))


def _folded_distances(first: Features, second: Features) -> Tensor:
    """`[1 + FOLDS, K + 1]`: each class's squared distance over all pictures, then with each fold left out."""
    (first_means, first_squares), (second_means, second_squares) = _folded_means(first), _folded_means(second)
    distances = first_squares + second_squares - 2 * (first_means * second_means).sum(2)
    return distances.where(distances.isfinite(), distances[0])


def _folded_means(side: Features) -> tuple[Tensor, Tensor]:
    """Each fold's class means `[1 + FOLDS, K + 1, D]`, and their squared lengths.

    The lengths leave out each picture's product with itself, or a small sample would always seem further away.
    """
    kept = (torch.arange(len(side.counts)) % FOLDS != torch.arange(-1, FOLDS)[:, None]).double()
    counts, sums = side.counts.double(), side.sums.double()
    count, total = kept @ counts, torch.einsum("fp,pkd->fkd", kept, sums)
    means, pairs = total / count[..., None], count**2 - kept @ counts**2
    between = (total.square().sum(2) - kept @ sums.square().sum(2)) / pairs
    return means, between.where(kept @ (counts >= 1).double() >= 2, means.square().sum(2))


def _summary(distances: Tensor, baseline: Tensor, weights: Tensor, classes: ClassSet, pictures: int) -> Gap:
    weights = weights * distances[0].isfinite()  # One half of the photos may lack a class.
    own, first = (part.nan_to_num().clamp_min(0) @ weights / weights.sum() for part in (distances, baseline))
    unclamped = distances.nan_to_num() @ weights / weights.sum()
    by_class = zip(classes.names, distances[0].clamp_min(0).tolist(), weights, strict=False)
    return Gap(
        gap=float(own[0]),
        noise=_standard_error(unclamped[1:]),
        change=float(own[0] - first[0]),
        change_noise=_standard_error((own - first)[1:]),
        by_class={name: distance for name, distance, weight in by_class if weight},
        pictures=pictures,
    )


def _standard_error(folds: Tensor) -> float:
    """The jackknife's."""
    return float(folds.std(correction=0) * (FOLDS - 1) ** 0.5)
