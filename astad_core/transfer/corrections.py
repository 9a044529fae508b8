"""A user's corrections to the labels that the prior inferred.

Painted corrections are JSON, so that a workflow carries them:

    {SIGNATURE: {"size": [WIDTH, HEIGHT], "runs": {CLASS_NAME: [SKIP, PAINT, SKIP, PAINT, ...]}}}

Runs count pixels row by row from the top left. The class name "" marks pixels that lend no style.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import AstadError
from ..labels.classes import UNLABELLED, ClassSet
from ..labels.maps import resize_labels
from ..prior.bank import PrototypeBank, with_new_classes
from ..prior.encoder import Encoder
from ..prior.infer import MATCHINGS
from ..progress import Track, untracked
from .photos import Photo, Photos, label_photos

NO_CLASS = ""
SIGNATURE_SIDE = 6
SIGNATURE_TOLERANCE = 3  # In levels of 255. Another decoder or scale moves a cell's mean by less.
MAX_PAINTED_PIXELS = 1 << 22


@dataclass(frozen=True)
class Painting:
    """What was painted on one photo."""

    signature: bytes
    size: tuple[int, int]  # Height, width
    runs: dict[str, list[int]]

    def __post_init__(self) -> None:
        counts = [*self.size, *(count for runs in self.runs.values() for count in runs)]
        if not (
            len(self.signature) == 3 * SIGNATURE_SIDE**2
            and all(type(count) is int and count >= 0 for count in counts)
            and 0 < math.prod(self.size) <= MAX_PAINTED_PIXELS
            and all(sum(runs) <= math.prod(self.size) for runs in self.runs.values())
        ):
            raise ValueError("its runs do not fit its size")

    def mask(self, name: str) -> Tensor:
        """Where `[H, W]` the class `name` was painted."""
        runs = self.runs.get(name, [])
        painted = np.zeros(math.prod(self.size), bool)
        painted[: sum(runs)] = np.repeat(np.arange(len(runs)) % 2, runs)
        return torch.from_numpy(painted).view(self.size)

    def applied(self, photo: Photo, classes: ClassSet) -> Photo:
        if unknown := sorted(self.runs.keys() - {*classes.names, NO_CLASS}):
            raise AstadError(
                f"`corrections` paints {', '.join(unknown)}, which the frames' labels do not have. Use the labels "
                "that it was made with, or clear it."
            )
        given = torch.full(self.size, UNLABELLED, dtype=torch.uint8)
        for name in self.runs.keys() - {NO_CLASS}:
            given.masked_fill_(self.mask(name), classes.names.index(name))
        photo = photo.corrected(given)
        ignored = _at_size_of(photo, self.mask(NO_CLASS))
        labels, contested = (ids.masked_fill(ignored, UNLABELLED) for ids in (photo.labels, photo.contested))
        return replace(photo, labels=labels, contested=contested)


def read_paintings(corrections: str) -> list[Painting]:
    try:
        stored = json.loads(corrections.strip() or "{}")
        return [Painting(bytes.fromhex(key), (e["size"][1], e["size"][0]), e["runs"]) for key, e in stored.items()]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise AstadError(f"`corrections` is damaged ({error}). Clear it, and paint them again.") from None


def signature(photo: Photo) -> bytes:
    """A tiny copy of the photo. Unlike a hash or a place in a list, it survives re-encoding and reordering."""
    cells = F.adaptive_avg_pool2d(photo.pixels, SIGNATURE_SIDE)
    return cells.mul(255).round().clamp(0, 255).to(torch.uint8).numpy().tobytes()


def match_paintings(photos: Photos, paintings: Sequence[Painting]) -> list[Painting | None]:
    """Each photo's painting. A painting goes to the photo nearest its signature, and to exact copies of that photo."""
    signatures = np.array([list(signature(photo)) for photo in photos.items])
    matched: list[Painting | None] = [None] * len(signatures)
    nearest = np.full(len(signatures), SIGNATURE_TOLERANCE + 1)
    for painting in paintings:
        distances = np.abs(signatures - list(painting.signature)).max(1)
        for index in np.flatnonzero((distances == distances.min()) & (distances < nearest)):
            matched[index], nearest[index] = painting, distances[index]
    return matched


def with_paintings(photos: Photos, matched: Sequence[Painting | None]) -> Photos:
    pairs = zip(photos.items, matched, strict=True)
    return replace(photos, items=tuple(own.applied(photo, photos.classes) if own else photo for photo, own in pairs))


def check_photo_labels(pictures: Sequence[Tensor], label_maps: Sequence[Tensor]) -> None:
    """Refuse labels `[H, W]` that cannot belong, one each, to `pictures` `[3, H', W']`. Their scale may differ."""
    if len(label_maps) != len(pictures):
        raise AstadError(
            f"`photo_labels` needs one map for each of the {len(pictures)} photos, and holds {len(label_maps)}. To "
            "correct only some photos, paint them in ASTAD Correct Labels."
        )
    for picture, ids in zip(pictures, label_maps, strict=True):
        (height, width), (label_height, label_width) = picture.shape[1:], ids.shape
        if not math.isclose(width / height, label_width / label_height, rel_tol=0.02):
            raise AstadError(
                f"A photo is {width}×{height} but its `photo_labels` are {label_width}×{label_height}, another shape. "
                "Give the labels in the photos' order."
            )


def label_with_own_maps(
    encoder: Encoder,
    bank: PrototypeBank,
    pictures: Sequence[Tensor],
    label_maps: Sequence[Tensor],
    matching: str = MATCHINGS[0],
    track: Track = untracked,
) -> Photos:
    """`label_photos`, with the user's map `[H, W]` of each picture as final wherever it differs from the prior's.

    So an untouched map from `astad prior` changes nothing. A class that only the maps show is added to the bank.
    """
    photos = label_photos(encoder, bank, pictures, matching, track)
    given = [_at_size_of(photo, ids) for photo, ids in zip(photos.items, label_maps, strict=True)]
    guesses = (photo.labels if photo.best is None else photo.best for photo in photos.items)
    edits = [ids.masked_fill(ids == guess, UNLABELLED) for ids, guess in zip(given, guesses, strict=True)]
    wider = with_new_classes(encoder, bank, zip((photo.pixels for photo in photos.items), given, strict=True))
    if wider is not bank:
        photos = label_photos(encoder, wider, pictures, matching, track)
    return replace(photos, items=tuple(map(Photo.corrected, photos.items, edits)))


def _at_size_of(photo: Photo, ids: Tensor) -> Tensor:
    return resize_labels(ids[None], (photo.labels.shape[0], photo.labels.shape[1]))[0]
