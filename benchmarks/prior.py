"""Score the prior, step by step, from a labelled dataset to labelled real photos.

python -m benchmarks.prior DATASET PHOTOS... [--frames N] [--patches N] [--one-frame DATASET] [--skip-authors]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from astad_core.cli.options import add_label_format
from astad_core.devices import default_device
from astad_core.labels.classes import UNLABELLED
from astad_core.labels.dataset import Dataset, open_dataset
from astad_core.labels.maps import resize_labels
from astad_core.prior.bank import BankSums, PrototypeBank, build_bank
from astad_core.prior.edges import best_class, bilinear_maps
from astad_core.prior.encoder import ENCODERS, PATCH_BUDGET, Encoder, last_layer, load_encoder
from astad_core.prior.infer import infer_prior
from astad_core.prior.learning import BANK_FRAMES, spread_frames
from astad_core.prior.matching import agree_with_peers, discriminant
from astad_core.scores.segmentation import ConfusionMatrix
from astad_core.tensors import as_unit

SCORED_SIZE = (512, 1024)
AUTHORS_SIZE = (518, 1036)
AUTHORS_FRAMES = 100

Frames = Iterable[tuple[Tensor, Tensor]]
Scores = dict[str, ConfusionMatrix]


def remembering(encoder: Encoder, count: int) -> Encoder:
    """Every row of the table shares one encoding of a picture."""
    encoder.forward = lru_cache(count)(encoder.forward)  # type: ignore[method-assign]
    return encoder.to(default_device())


def at_authors_size(frames: Frames) -> Frames:
    for picture, ids in frames:
        resized = F.interpolate(as_unit(picture)[None], AUTHORS_SIZE, mode="bicubic", antialias=True)[0]
        yield resized, resize_labels(ids[None], AUTHORS_SIZE)[0]


def scored(ids: Tensor) -> Tensor:
    return resize_labels(ids[None], SCORED_SIZE)[0]


def whitened_scores(features: Tensor, means: Tensor, covariance: Tensor) -> Tensor:
    weights, biases = discriminant(means, covariance)
    return features @ weights + biases


def partial_priors(features: Tensor, plain: PrototypeBank, bank: PrototypeBank) -> Iterator[tuple[str, Tensor]]:
    """The default's steps, added one at a time. `plain` leaves a labelled bonnet in its class."""
    patches = features.flatten(0, 1)
    last = last_layer(patches)
    width = last.shape[1]

    def labelled(scores: Tensor, known: Tensor) -> Tensor:
        maps = bilinear_maps(scores.T.unflatten(1, features.shape[:2]), SCORED_SIZE)
        return best_class(known[known < len(bank.classes)], maps)[0]

    known = plain.counts.nonzero()[:, 0]
    scores = whitened_scores(last, plain.means[known, :width], plain.covariance[:width, :width])
    yield "Whitened, log class priors", labelled(scores + plain.counts[known].log(), known)
    known = bank.counts.nonzero()[:, 0]
    scores = whitened_scores(last, bank.means[known, :width], bank.covariance[:width, :width])
    yield "+ equal priors, bonnet apart", labelled(scores, known)
    scores = whitened_scores(patches, bank.means[known], bank.covariance)
    yield "+ a second layer", labelled(scores, known)
    yield "+ agreement with peers", labelled(agree_with_peers(scores, last), known)


def score_authors(dataset: Dataset, photo_sets: list[Dataset]) -> Iterator[Scores]:
    encoder = load_encoder("facebook/dinov2-small").to(default_device())
    encoder.patch_budget = AUTHORS_SIZE[0] * AUTHORS_SIZE[1] // encoder.patch_size**2
    sums = BankSums(dataset.classes)  # Not `build_bank`, which gives a frame fewer patches
    for frame, ids in at_authors_size(spread_frames(dataset, AUTHORS_FRAMES)):
        sums.add(encoder(frame), ids)
    bank = sums.bank(encoder.name)
    for photos in photo_sets:
        matrix = ConfusionMatrix(len(dataset.classes))
        for photo, truth in at_authors_size(spread_frames(photos, len(photos))):
            matrix.add(scored(infer_prior(encoder, bank, photo, "cosine").best), scored(truth))
        yield {"The authors' setting": matrix}


def score_ours(dataset: Dataset, photo_sets: list[Dataset], args: argparse.Namespace) -> Iterator[Scores]:
    encoder = remembering(load_encoder(args.encoder), 2 * args.frames)
    encoder.patch_budget = args.patches
    encoder.mixed_precision = not args.float32
    frames = list(spread_frames(dataset, args.frames))
    bank = build_bank(encoder, frames, dataset.classes)
    plain = build_bank(encoder, frames, replace(dataset.classes, things=frozenset()))
    banks = {"": bank}
    if args.one_frame:
        banks["One frame: "] = build_bank(encoder, spread_frames(open_dataset(args.one_frame), 1), dataset.classes)
    for photos in photo_sets:
        scores: Scores = defaultdict(lambda: ConfusionMatrix(len(dataset.classes)))
        for photo, truth in spread_frames(photos, len(photos)):
            truth = scored(truth)
            for prefix, each in banks.items():
                scores[f"{prefix}Eq. 1-2"].add(scored(infer_prior(encoder, each, photo, "cosine").best), truth)
                for name, ids in () if prefix else partial_priors(encoder(photo).cpu(), plain, bank):
                    scores[name].add(ids, truth)
                prior = infer_prior(encoder, each, photo)
                scores[f"{prefix or '+ guided edges: '}the default"].add(scored(prior.best), truth)
                scores[f"{prefix}certain pixels"].add(scored(prior.labels), truth)
                settled = prior.labels.masked_fill(~prior.settled, UNLABELLED)
                scores[f"{prefix}settled pixels"].add(scored(settled), truth)
        yield scores


def cell(matrix: ConfusionMatrix) -> str:
    coverage = float(matrix.counts[:, :-1].sum() / matrix.counts.sum())
    if matrix.counts[:, -1].any():
        return f"{matrix.accuracy() / coverage:.3f} on {coverage:.0%}"
    return f"{matrix.accuracy():.3f} / {matrix.mean_iou():.3f}"


def print_rows(columns: list[Scores]) -> None:
    for name in columns[0]:
        print("|", " | ".join([name, *(cell(scores[name]) for scores in columns)]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path, help="the labelled frames that the bank is built from")
    parser.add_argument("photos", type=Path, nargs="+", help="labelled photos, used only for scoring")
    add_label_format(parser)
    parser.add_argument("--photo-label-format", default="auto", metavar="F", help="the same, for the photos")
    parser.add_argument("--frames", type=int, default=BANK_FRAMES, metavar="N")
    parser.add_argument("--encoder", choices=ENCODERS, default=ENCODERS[0])
    parser.add_argument("--patches", type=int, default=PATCH_BUDGET, metavar="N")
    parser.add_argument("--float32", action="store_true", help="even on a CPU that has bfloat16")
    parser.add_argument("--one-frame", type=Path, metavar="DATASET", help="also score a bank of its first frame")
    parser.add_argument("--skip-authors", action="store_true", help="leave out the row that needs a second encoder")
    args = parser.parse_args()
    dataset = open_dataset(args.dataset, args.label_format)
    photo_sets = [open_dataset(path, args.photo_label_format) for path in args.photos]
    if any(photos.classes.names != dataset.classes.names for photos in photo_sets):
        parser.error("the photos' labels and the dataset's must have the same classes")

    print("| Pixel accuracy / mIoU |", " | ".join(path.name for path in args.photos), "|")
    print("|---" * (len(photo_sets) + 1) + "|")
    print_rows(list(score_ours(dataset, photo_sets, args)))
    if not args.skip_authors:
        print_rows(list(score_authors(dataset, photo_sets)))


if __name__ == "__main__":
    with torch.no_grad():
        main()
