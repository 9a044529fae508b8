"""Training crops. Crop `n` of a run follows from the seed and `n` alone, so a run resumes anywhere."""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ..images import Pixels
from ..seeds import named_seed
from .augment import cut, distort, paste, window_start
from .loading import read_ahead
from .pictures import Pictures
from .recipe import Recipe

PASTE_SHARE = 0.5  # Of the photos' crops


class Crops:
    """An endless sequence in which photos take `photo_share` of the places, evenly spaced."""

    def __init__(self, frames: Pictures, photos: Pictures, recipe: Recipe) -> None:
        self.frames, self.photos, self.recipe = frames, photos, recipe

    def frame_crops_before(self, number: int) -> int:
        return number - math.floor(number * self.recipe.photo_share) if len(self.photos) else number

    def class_frequencies(self) -> Tensor:
        """Each class's share `[K]` of the pictures, with frames and photos mixed as the crops are."""
        frames = torch.from_numpy(self.frames.shares.mean(0))
        return (
            frames.lerp(torch.from_numpy(self.photos.shares.mean(0)), self.recipe.photo_share)
            if len(self.photos)
            else frames
        )

    def batches(self, numbers: Iterable[range], device: torch.device) -> Iterable[tuple[Pixels, Pixels]]:
        return read_ahead(self.batch, numbers, device)

    def batch(self, numbers: range) -> tuple[Pixels, Pixels]:
        """RGB `[B, S, S, 3]` and ids `[B, S, S]`."""
        rgb, ids = map(np.stack, zip(*map(self.crop, numbers), strict=True))
        return rgb, ids

    def crop(self, number: int) -> tuple[Pixels, Pixels]:
        """RGB `[S, S, 3]` and ids `[S, S]`."""
        pictures, index, class_id, random = self._draw(number)
        crop = self._cut(pictures, index, class_id, random)
        if pictures is self.photos and len(small := self.frames.small_classes) and random.random() < PASTE_SHARE:
            class_id = random.choice(small)
            donor = self._cut(self.frames, self.frames.one_that_shows(class_id, random), class_id, random)
            crop = paste(crop, donor, small)
        return distort(*crop, self.recipe.blur_share, random)

    def styles_sample(self, indices: range, step: int) -> Pixels:
        """One crop `[B, S, S, 3]` of each of those frames, placed with no regard to class."""
        crops = []
        for index in indices:
            random = np.random.default_rng(named_seed(self.recipe.seed, f"style/{step}/{index}"))
            crops.append(distort(*self._cut(self.frames, index, None, random), self.recipe.blur_share, random)[0])
        return np.stack(crops)

    def _draw(self, number: int) -> tuple[Pictures, int, int | None, np.random.Generator]:
        """A crop's picture, the class that it must hold if any, and the generator for the rest of its choices.

        Crops that hold no chosen class go through the pictures epoch by epoch.
        """
        random = np.random.default_rng(named_seed(self.recipe.seed, f"crop/{number}"))
        pictures, turn = self.frames, self.frame_crops_before(number)
        if self.frame_crops_before(number + 1) == turn:
            pictures, turn = self.photos, number - turn
        if random.random() < self.recipe.rare_share and len(pictures.shown_classes):
            class_id = int(random.choice(pictures.shown_classes))
            return pictures, pictures.one_that_shows(class_id, random), class_id, random
        epoch, place = divmod(turn, len(pictures))
        return pictures, int(_epoch_order(self.recipe.seed, epoch, len(pictures))[place]), None, random

    def _cut(
        self, pictures: Pictures, index: int, class_id: int | None, random: np.random.Generator
    ) -> tuple[Pixels, Pixels]:
        rgb, ids = pictures[index]
        side, spread = self.recipe.crop_size, self.recipe.scale_range
        window = round(side / random.uniform(1 / spread, spread))
        start = window_start(ids.shape, window, random, None if class_id is None else ids == class_id)
        return cut(rgb, ids, start, window, side)


@lru_cache(maxsize=4)
def _epoch_order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng(named_seed(seed, f"epoch/{epoch}")).permutation(count)
