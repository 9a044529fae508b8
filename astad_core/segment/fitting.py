"""Fitting a frozen network's head, which takes sums and no steps. Each picture passes through DINOv2 once."""

import time
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from ..images import read_image
from ..labels.classes import ClassSet
from ..prior.bank import TENSOR_NAMES, BankSums, PrototypeBank, build_bank
from ..prior.encoder import Encoder
from ..prior.infer import match_features
from ..seeds import named_seed
from ..transfer.photos import read_photo
from .frozen import FrozenDino
from .lessons import Lessons
from .runs import STATE_FILE
from .stages import Reporter

MAX_FRAMES = 256  # Of each dataset. The classes' means have settled long before.
PHOTO_SHARE = 0.5  # Of a class's mean, given many photos. The frames' half keeps the prior's mistakes from growing.
HALF_TRUST_WEIGHT = 10  # A class that weighs this much in the photos gets half of that share.
HALF_TRUST_PHOTOS = 2  # The same for the covariance


@torch.no_grad()
def fit_frozen(
    network: FrozenDino,
    lessons: Lessons,
    seed: int,
    mixed_precision: bool,
    state: Path,
    save_seconds: float,
    reporter: Reporter,
) -> None:
    """Learn the classes from the frames, label the photos with that, and move each class toward its look in them."""
    encoder = Encoder(network.pretrained, network.backbone, mixed_precision=mixed_precision)
    classes, photos = lessons.classes, lessons.photos
    if state.exists():
        bank, sums, done = _restore(state, encoder.name, classes)
    else:
        for photo in reporter.track("checking photos", photos, len(photos)):  # Once there is a state, none can go.
            read_image(photo, at_least=(1, 1))
        pairs = reporter.track(
            "learning the classes", lessons.spread_frames(MAX_FRAMES), lessons.spread_count(MAX_FRAMES)
        )
        bank, sums, done = build_bank(encoder, _half_mirrored(pairs, seed), classes), BankSums(classes), 0
    taught = lessons.labelled_photos(reporter) if lessons.teacher else None
    saved_at = time.monotonic()
    try:
        for index in reporter.track("learning from the photos", range(done, len(photos)), len(photos) - done):
            picture = read_photo(photos[index])
            features = encoder(picture).cpu()
            ids = torch.tensor(taught[index]()[1]) if taught else match_features(bank, features, picture).labels
            sums, done = _with(sums, features, ids), index + 1
            if time.monotonic() - saved_at >= save_seconds:
                _save(state, bank, sums, done)
                saved_at = time.monotonic()
    except BaseException:  # A cancellation
        _save(state, bank, sums, done)
        raise
    network.take(adapted(bank, sums, len(photos)))


def adapted(bank: PrototypeBank, sums: BankSums, photo_count: int) -> PrototypeBank:
    """`bank` moved toward the photos that `sums` were taken from."""
    if not sums.counts[:-1].any():
        return bank
    photos = sums.bank(bank.encoder_name)
    trust = (sums.weights / (sums.weights + HALF_TRUST_WEIGHT)).float()[:, None]
    means = bank.means.lerp(photos.means, torch.where(bank.counts[:, None] > 0, PHOTO_SHARE * trust, 1))
    covariance = bank.covariance.lerp(photos.covariance, PHOTO_SHARE * photo_count / (photo_count + HALF_TRUST_PHOTOS))
    return replace(bank, counts=bank.counts + photos.counts, means=means, covariance=covariance)


def _with(sums: BankSums, features: Tensor, ids: Tensor) -> BankSums:
    """A copy, so that an interruption never saves half a photo."""
    more = copy(sums)
    more.add(features, ids)
    return more


def _half_mirrored(pairs: Iterable[tuple[Tensor, Tensor]], seed: int) -> Iterator[tuple[Tensor, Tensor]]:
    """DINOv2's features tell where a patch lies, and traffic does not keep to the same side everywhere."""
    for number, (picture, ids) in enumerate(pairs):
        yield (picture.flip(2), ids.flip(1)) if named_seed(seed, f"mirror/{number}") % 2 else (picture, ids)


def _save(path: Path, bank: PrototypeBank, sums: BankSums, done: int) -> None:
    tensors = {f"bank/{name}": getattr(bank, name) for name in TENSOR_NAMES}
    STATE_FILE.save(path, tensors | {name: getattr(sums, name).clone() for name in sums.TENSOR_NAMES}, {"done": done})


def _restore(path: Path, encoder_name: str, classes: ClassSet) -> tuple[PrototypeBank, BankSums, int]:
    tensors, details = STATE_FILE.load(path)
    sums = BankSums(classes)
    with STATE_FILE.explained(path):
        for name in sums.TENSOR_NAMES:
            setattr(sums, name, tensors[name])
        stored = {name: tensors[f"bank/{name}"] for name in TENSOR_NAMES}
        return PrototypeBank(encoder_name, classes, **stored, origin=None), sums, details["done"]
