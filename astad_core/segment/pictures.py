"""Labelled pictures at the working size, and which classes each one shows."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property, partial

import numpy as np
from PIL import Image

from ..images import Pixels
from ..labels.classes import UNLABELLED
from ..labels.dataset import Dataset
from ..progress import Track
from ..threads import on_every_core
from .sizes import network_size

CACHE_BYTES = 2**30
SMALL_SHARE = 0.015  # A class is thin or small if it covers less than this of the pictures that show it.

Reader = Callable[[], tuple[Pixels, Pixels]]  # RGB [H, W, 3], and class ids of the same shape at any scale


class Pictures:
    """The frames or the photos of a run. Call `survey`, or set `shares`, before drawing by class."""

    def __init__(self, readers: Sequence[Reader], short_side: int) -> None:
        self.readers, self.short_side = readers, short_side
        self.shares = np.zeros((len(readers), 0), np.float32)  # [N, K] of each picture's pixels
        self._cache: dict[int, tuple[Pixels, Pixels]] = {}
        self._cached_bytes = 0

    @classmethod
    def of_frames(cls, datasets: Sequence[Dataset], short_side: int) -> "Pictures":
        return cls([partial(dataset.read, frame) for dataset in datasets for frame in dataset.frames], short_side)

    def __len__(self) -> int:
        return len(self.readers)

    def __getitem__(self, index: int) -> tuple[Pixels, Pixels]:
        """RGB `[H, W, 3]` and ids `[H, W]`."""
        if index in self._cache:
            return self._cache[index]
        rgb, ids = self.readers[index]()
        size = network_size((rgb.shape[1], rgb.shape[0]), self.short_side)
        rgb = np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.BILINEAR))
        ids = np.asarray(Image.fromarray(ids).resize(size, Image.Resampling.NEAREST))
        if self._cached_bytes < CACHE_BYTES:
            self._cached_bytes += rgb.nbytes + ids.nbytes
            self._cache[index] = rgb, ids
        return rgb, ids

    def survey(self, class_count: int, track: Track) -> None:
        """Read every picture, which also meets a bad one now and not hours into the run."""

        def shares_of(index: int) -> np.ndarray:
            ids = self[index][1]
            return np.bincount(ids.ravel(), minlength=UNLABELLED)[:class_count] / ids.size

        with closing(on_every_core(shares_of, range(len(self)))) as shares:  # A cancellation drops the rest.
            found = list(track(shares, len(self)))
        self.shares = np.array(found, np.float32).reshape(len(self), class_count)

    @cached_property
    def shown_classes(self) -> np.ndarray:
        return np.flatnonzero(self.shares.any(0))

    @cached_property
    def small_classes(self) -> np.ndarray:
        """Those such as poles, signs and people, which a photo's inferred labels often miss."""
        shares = self.shares[:, self.shown_classes]
        return self.shown_classes[shares.sum(0) < SMALL_SHARE * np.count_nonzero(shares, axis=0)]

    def one_that_shows(self, class_id: int, random: np.random.Generator) -> int:
        """A picture's index. Those that show more of the class are likelier."""
        odds = np.sqrt(self.shares[:, class_id], dtype=np.float64)
        return int(random.choice(len(self), p=odds / odds.sum()))
