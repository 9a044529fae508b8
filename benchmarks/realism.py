"""What restyled frames teach a segmenter about real photos, and whether the gap foretells it.

python -m benchmarks.realism FRAMES --real DATASET[=PHOTOS]... --cache FOLDER [--bank FILE]
"""

import argparse
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import correlation, fmean

import torch

from astad_core.files import write_json
from astad_core.frames.folders import list_photos
from astad_core.images import Pixels, read_image
from astad_core.labels.dataset import open_dataset
from astad_core.prior.encoder import load_encoder
from astad_core.scores.gap import compare_features
from astad_core.scores.gap_features import GAP_ENCODER, Features, class_features
from astad_core.transfer.choosing import CHOSEN_PHOTOS, choose_photos

from . import rivals, yardstick
from .references import colorer, labeller

Frames = list[tuple[Pixels, Pixels]]
SEEDS = (0, 1)
GAP_STEP = 4  # The gap is measured on every fourth frame.
SPOILERS = {f"blurred by {radius} pixels": rivals.blur(radius) for radius in (1.2, 3)}
SPOILERS |= {f"noise of {levels} levels": rivals.noise(levels) for levels in (6, 20)}


@dataclass(frozen=True)
class Target:
    name: str
    scored: list[yardstick.Example]
    photos: list[Path]  # None of them is scored.
    references: list[Path]

    @classmethod
    def open(cls, argument: str) -> "Target":
        """The photos are every third of a folder, or else of the dataset, which then does not score those."""
        root, _, folder = argument.partition("=")
        dataset = open_dataset(Path(root), "trainids")
        photos = list_photos(Path(folder))[::3] if folder else [frame.image for frame in dataset.frames[2::3]]
        pairs = [dataset.read(frame) for frame in dataset.frames if frame.image not in photos]
        return cls(Path(root).name, examples(pairs), photos, choose_photos(photos, CHOSEN_PHOTOS))


def examples(frames: Frames) -> list[yardstick.Example]:
    return [(yardstick.shrunk(rgb), torch.tensor(ids)) for rgb, ids in frames]


def mean_ious(frames: Frames, seed: int, targets: list[Target], folder: Path) -> list[float]:
    """In points, for each target. A run is kept under a hash of its pixels, and never repeated."""
    training = examples(frames)
    digest = hashlib.sha256(repr([seed, *((target.name, len(target.scored)) for target in targets)]).encode())
    for picture, _ in training:
        digest.update(picture.numpy().tobytes())
    record = folder / f"{digest.hexdigest()[:16]}.json"
    if not record.exists():
        network = yardstick.train(training, seed)
        write_json(record, [100 * yardstick.score(network, target.scored).mean_iou() for target in targets])
    return json.loads(record.read_text())


def altered(frames: Frames, alter: rivals.Alter) -> Frames:
    return [(alter(rgb), ids) for rgb, ids in frames]


def rival_datasets(frames: Frames, targets: list[Target]) -> Iterator[tuple[str, Frames]]:
    yield "original", frames
    for target in targets:
        for name in rivals.ALBUMENTATIONS:
            alter = rivals.albumentation(name, list(map(read_image, target.references)))
            yield f"{name} toward {target.name}", altered(frames, alter)


def rank_correlation(first: list[float], second: list[float]) -> float:
    """Spearman's, for values with no ties."""
    return correlation(*([sorted(values).index(value) for value in values] for values in (first, second)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.realism", description=__doc__)
    parser.add_argument("frames", type=Path, metavar="FRAMES", help="simulator frames, with trainIds")
    parser.add_argument("--real", nargs="+", required=True, metavar="DATASET[=PHOTOS]", help="photos, with trainIds")
    parser.add_argument("--cache", type=Path, required=True, metavar="FOLDER", help="keeps each training run's score")
    parser.add_argument("--bank", type=Path, metavar="FILE", help="a saved bank (default: learn one from FRAMES)")
    args = parser.parse_args()
    dataset, targets = open_dataset(args.frames, "trainids"), list(map(Target.open, args.real))
    frames, label = list(map(dataset.read, dataset.frames)), labeller(dataset, args.bank)
    encoder, classes = load_encoder(GAP_ENCODER), dataset.classes

    def datasets() -> Iterator[tuple[str, Frames]]:
        yield from rival_datasets(frames, targets)
        for target in targets:
            color, names = colorer(label(target.references)), (frame.name for frame in dataset.frames)
            yield f"color toward {target.name}", [(color(rgb, ids, next(names)), ids) for rgb, ids in frames]

    def features_of(sample: Frames) -> Features:
        pictures = ((torch.tensor(rgb).movedim(-1, 0), torch.tensor(ids)) for rgb, ids in sample)
        return class_features(encoder, pictures, classes)

    spoilt = [features_of(altered(frames[::GAP_STEP], spoil)) for spoil in SPOILERS.values()]
    scores, features = {}, []
    for name, changed in datasets():
        scores[name] = [mean_ious(changed, seed, targets, args.cache) for seed in SEEDS]
        features.append(features_of(changed[::GAP_STEP]))
        print(name, scores[name], flush=True)

    for column, target in enumerate(targets):
        photos = class_features(
            encoder, ((photo.pixels, photo.labels) for photo in label(target.photos).items), classes
        )
        gaps = compare_features(features, photos, classes).datasets
        by_seed = [[run[column] for run in runs] for runs in scores.values()]
        means = list(map(fmean, by_seed))
        print(f"\n| Scored on {target.name} | mIoU by seed | Mean | Gain | Gap |\n|---|---|---|---|---|")
        for name, runs, mean, gap in zip(scores, by_seed, means, gaps, strict=True):
            seeds = ", ".join(f"{run:.1f}" for run in runs)
            print(f"| {name} | {seeds} | {mean:.1f} | {mean - means[0]:+.1f} | {gap.gap:.1f} ± {gap.noise:.1f} |")
        for name, gap in zip(SPOILERS, compare_features(spoilt, photos, classes).datasets, strict=True):
            print(f"| {name} | | | | {gap.gap:.1f} ± {gap.noise:.1f} |")
        print(f"\nRank correlation of a small gap with mIoU: {rank_correlation([-gap.gap for gap in gaps], means):.2f}")
        first, second = map(list, zip(*by_seed, strict=True))
        print(f"Rank correlation of one seed with the other: {rank_correlation(first, second):.2f}")


if __name__ == "__main__":
    main()
