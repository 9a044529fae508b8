"""Reference photos with their inferred labels, and the ways to combine several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from ..errors import AstadError
from ..images import read_image
from ..labels.checks import require_same_classes
from ..labels.classes import UNLABELLED, ClassSet
from ..labels.maps import Draw, resize_labels
from ..prior.bank import PrototypeBank
from ..prior.encoder import Encoder
from ..prior.infer import MATCHINGS, PriorMap, infer_prior
from ..progress import Track, untracked
from ..seeds import chosen_photo, named_seed
from ..shade.hallucination import dirichlet_weights
from ..tensors import from_pixels
from .looks import group_looks, is_featureless, light_of, thumbnail
from .moments import Moments
from .sizing import resize, shrink_to

COMBINATIONS = ("pool", "one_per_frame", "hallucinate")
PHOTO_MEGAPIXELS = 1.0  # No model here works at more
MIN_SHARE = 0.001  # Below this, a class in a photo is more likely a mistake of the prior than a style.

Choice = tuple[int, ...]  # Indices of photos, in rising order


@dataclass(frozen=True)
class Photo:
    pixels: Tensor  # [3, H, W] in 0..1
    labels: Tensor  # [H, W] uint8, UNLABELLED where the prior is unsure
    contested: Tensor  # [H, W] uint8: the best guess where voting may overrule it, else UNLABELLED
    best: Tensor | None = None  # [H, W] uint8: the prior's best guess everywhere, as `astad prior` writes it

    @classmethod
    def from_prior(cls, pixels: Tensor, prior: PriorMap) -> "Photo":
        return cls(pixels, prior.labels, prior.best.masked_fill(prior.settled, UNLABELLED), prior.best)

    @cached_property
    def thumbnail(self) -> Tensor:
        return thumbnail(self.pixels)

    def corrected(self, labels: Tensor) -> "Photo":
        """Take the user's `labels` `[H', W']` as final wherever they name a class."""
        given = resize_labels(labels[None], (self.labels.shape[0], self.labels.shape[1]))[0]
        known = given != UNLABELLED
        return replace(
            self, labels=given.where(known, self.labels), contested=self.contested.masked_fill(known, UNLABELLED)
        )

    def resized(self, size: tuple[int, int]) -> "Photo":
        labels, contested = resize_labels(torch.stack([self.labels, self.contested]), size)
        return Photo(resize(self.pixels[None], size)[0].clamp(0, 1), labels, contested)


@dataclass(frozen=True)
class Photos:
    """The target looks. `combination` says what a frame takes from several photos, and `seed` varies that."""

    items: tuple[Photo, ...]
    classes: ClassSet
    combination: str = "pool"
    seed: int = 0
    bank: PrototypeBank | None = None  # The one that labelled them

    def __post_init__(self) -> None:
        if not self.items:
            raise AstadError("There are no photos. Give at least one.")
        if self.combination not in COMBINATIONS:
            raise AstadError(f"{self.combination!r} is not a combination. Choose one of: {', '.join(COMBINATIONS)}.")
        for number, photo in enumerate(self.items, 1):
            if is_featureless(photo.thumbnail):
                raise AstadError(f"Photo {number} is black or flat, so it has no look to lend. Choose another photo.")

    def check_classes(self, classes: ClassSet) -> None:
        require_same_classes(self.classes, classes, "the bank that labelled the photos", "the labels")

    @cached_property
    def looks(self) -> tuple[Choice, ...]:
        """The photos in groups of like light, the largest first. Their labels play no part."""
        return tuple(map(tuple, group_looks(torch.stack([light_of(photo.thumbnail) for photo in self.items]))))

    def choice(self, draw: Draw | str) -> Choice:
        """The photos that a frame uses. It draws one by its name, and takes that one or its whole look.

        Further variants go through the other looks, and then through single photos.
        """
        name, variant = _as_draw(draw)
        count = len(self.items)
        first = chosen_photo(self.seed, name, count)
        singles: list[Choice] = [((first + step) % count,) for step in range(count)]
        if self.combination == "one_per_frame":
            return singles[variant % count]
        looks = [look for (index,) in singles for look in self.looks if index in look]
        choices = list(dict.fromkeys(looks + singles))
        return choices[variant % len(choices)]

    def style_for(self, by_photo: Moments, draw: Draw | str) -> Moments:
        """A frame's target statistics `[1, K, C]`, from those `[photos, K, C]` of the photos in its `choice`."""
        if self.combination != "hallucinate":
            return by_photo.merged(dim=0)
        # SHADE's Eq. 4, drawn afresh for each class, over the photos that show it.
        name, variant = _as_draw(draw)
        photo_count, class_count, _ = by_photo.share.shape
        mixes = dirichlet_weights(class_count, photo_count, named_seed(self.seed, f"mix/{name}") + variant)
        weights = (mixes.T[..., None].to(by_photo.share) + 1e-12) * shows(by_photo.share)
        weights = weights / weights.sum(0).clamp_min(1e-30)
        share, mean, deviation = (
            (weights * part).sum(0, keepdim=True) for part in (by_photo.share, by_photo.mean, by_photo.variance.sqrt())
        )
        return Moments(share, mean, deviation**2)

    def uncovered(self) -> list[str]:
        """The classes that no photo shows enough of to lend a style."""
        best = torch.stack([class_shares([photo.labels], self.classes) for photo in self.items]).amax(0)
        return [name for name, shown in zip(self.classes.names, shows(best).tolist(), strict=True) if not shown]


def read_photo(path: Path) -> Tensor:
    """RGB `[3, H, W]` in 0..1, no larger than any method uses."""
    return shrink_to(from_pixels(read_image(path))[None], PHOTO_MEGAPIXELS)[0]


def label_photos(
    encoder: Encoder,
    bank: PrototypeBank,
    pictures: Sequence[Tensor],
    matching: str = MATCHINGS[0],
    track: Track = untracked,
) -> Photos:
    """`pictures` `[3, H, W]` of any sizes, with the labels that the prior infers."""
    return labelled_by(lambda pixels: infer_prior(encoder, bank, pixels, matching), bank, pictures, track)


def labelled_by(
    infer: Callable[[Tensor], PriorMap], bank: PrototypeBank, pictures: Sequence[Tensor], track: Track = untracked
) -> Photos:
    """As `label_photos`, with the maps that `infer` gives from `bank`."""
    small = (shrink_to(picture[None], PHOTO_MEGAPIXELS)[0] for picture in track(pictures, len(pictures)))
    return Photos(tuple(Photo.from_prior(pixels, infer(pixels)) for pixels in small), bank.classes, bank=bank)


def unlabelled_photos(pictures: Sequence[Tensor], classes: ClassSet) -> Photos:
    """`pictures` `[3, H, W]` with no labels. They have looks, and lend a frame one overall change."""
    items = []
    for picture in pictures:
        pixels = shrink_to(picture[None], PHOTO_MEGAPIXELS)[0]
        none = torch.full(pixels.shape[1:], UNLABELLED, dtype=torch.uint8)
        items.append(Photo(pixels, none, none))
    return Photos(tuple(items), classes)


def shows(share: Tensor) -> Tensor:
    """Whether a photo in which a class has this share of the pixels can lend it a style."""
    return share > MIN_SHARE


def class_shares(label_maps: Sequence[Tensor], classes: ClassSet) -> Tensor:
    """Each class's mean share `[K]` of the pixels of several maps `[H, W]`."""
    shares = [ids.flatten().bincount(minlength=len(classes))[: len(classes)] / ids.numel() for ids in label_maps]
    return torch.stack(shares).mean(0)


def _as_draw(draw: Draw | str) -> Draw:
    return Draw(draw) if isinstance(draw, str) else draw
