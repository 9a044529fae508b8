"""Reference photos with their inferred labels, and the ways to combine several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from ..images import read_image
from ..labels.checks import require_same_classes
from ..labels.classes import UNLABELLED, ClassSet
from ..labels.maps import resize_labels
from ..prior.bank import PrototypeBank
from ..prior.encoder import Encoder
from ..prior.infer import MATCHINGS, PriorMap, infer_prior
from ..progress import Track, untracked
from ..seeds import chosen_photo, named_seed
from ..shade.hallucination import dirichlet_weights
from ..tensors import from_pixels
from .moments import Moments
from .sizing import resize, shrink_to

COMBINATIONS = ("pool", "one_per_frame", "hallucinate")
PHOTO_MEGAPIXELS = 1.0  # No model here works at more
MIN_SHARE = 0.001  # Below this, a class in a photo is more likely a mistake of the prior than a style.


@dataclass(frozen=True)
class Photo:
    pixels: Tensor  # [3, H, W] in 0..1
    labels: Tensor  # [H, W] uint8, UNLABELLED where the prior is unsure
    contested: Tensor  # [H, W] uint8: the best guess where voting may overrule it, else UNLABELLED

    @classmethod
    def from_prior(cls, pixels: Tensor, prior: PriorMap) -> "Photo":
        return cls(pixels, prior.labels, prior.best.masked_fill(prior.settled, UNLABELLED))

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
    """The target look. `combination` says what a frame takes from several photos, and `seed` varies that."""

    items: tuple[Photo, ...]
    classes: ClassSet
    combination: str = "pool"
    seed: int = 0
    bank: PrototypeBank | None = None  # The one that labelled them

    def check_classes(self, classes: ClassSet) -> None:
        require_same_classes(self.classes, classes, "the bank that labelled the photos", "the labels")

    def choice(self, frame_name: str) -> int | None:
        """The index of the one photo that this frame takes, or None if it draws on all."""
        return chosen_photo(self.seed, frame_name, len(self.items)) if self.combination == "one_per_frame" else None

    def style_for(self, by_photo: Moments, frame_name: str) -> Moments:
        """A frame's target statistics `[1, K, C]`, from each photo's `[photos, K, C]`."""
        if (index := self.choice(frame_name)) is not None:
            return Moments(*(part[index, None] for part in by_photo))
        if self.combination == "pool":
            return by_photo.merged(dim=0)
        # SHADE's Eq. 4, drawn afresh for each class, over the photos that show it.
        draws = dirichlet_weights(len(self.classes), len(self.items), named_seed(self.seed, f"mix/{frame_name}"))
        weights = (draws.T[..., None].to(by_photo.share) + 1e-12) * shows(by_photo.share)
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
    small = (shrink_to(picture[None], PHOTO_MEGAPIXELS)[0] for picture in track(pictures, len(pictures)))
    items = tuple(Photo.from_prior(pixels, infer_prior(encoder, bank, pixels, matching)) for pixels in small)
    return Photos(items, bank.classes, bank=bank)


def shows(share: Tensor) -> Tensor:
    """Whether a photo in which a class has this share of the pixels can lend it a style."""
    return share > MIN_SHARE


def class_shares(label_maps: Sequence[Tensor], classes: ClassSet) -> Tensor:
    """Each class's mean share `[K]` of the pixels of several maps `[H, W]`."""
    shares = [ids.flatten().bincount(minlength=len(classes))[: len(classes)] / ids.numel() for ids in label_maps]
    return torch.stack(shares).mean(0)
