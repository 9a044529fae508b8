"""Whether label maps, as a format reads them, show the classes where a street has them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..images import Pixels
from .classes import UNLABELLED, ClassSet

BANDS = 12
SEEN = 0.002  # The share of pixels from which a class counts as present


class Heights:
    """How the pixels of each class are spread from the top of some frames to the bottom."""

    def __init__(self, classes: ClassSet, maps: Iterable[Pixels]) -> None:
        shares = list(map(_band_shares, maps))
        self._names = classes.names
        self._shares: NDArray[np.float64] = np.mean(shares, axis=0)
        self._needed = 4 if len(shares) >= 4 else 3  # Of a street's four classes. One frame may well lack one.

    def __str__(self) -> str:
        """The largest classes: "road 31% low, sky 20% high"."""
        names = sorted((*self._names, "unlabelled"), key=self.share, reverse=True)[:4]
        parts = [f"{name} {self.share(name):.0%} {height_word(self.depth(name))}" for name in names if self.share(name)]
        return ", ".join(parts) + (" (like a street)" if self.is_street() else "")

    def share(self, name: str) -> float:
        return float(self._bands(name).sum())

    def depth(self, name: str) -> float:
        """Where the class lies on average, from 0 at the top to 1 at the bottom."""
        return float(np.average((np.arange(BANDS) + 0.5) / BANDS, weights=self._bands(name) + 1e-12))

    def sky_is_under_road(self) -> bool:
        return min(self.share("sky"), self.share("road")) >= 5 * SEEN and self.depth("sky") > self.depth("road") + 0.1

    def road_is_overhead(self) -> bool:
        return self.share("road") >= 0.05 and height_word(self.depth("road")) == "high"

    def is_street(self) -> bool:
        """A road below, and buildings, vegetation, sky and cars each in their place. Few other numberings pass."""
        upper = self._shares[: BANDS // 3, :UNLABELLED]
        tall = ("building", "vegetation", "sky", "pole", "traffic light", "traffic sign")
        places = {"building": (0, 0.55), "vegetation": (0, 0.6), "sky": (0, 0.35), "car": (0.4, 1)}
        seen = [name for name in places if self.share(name) >= SEEN]
        return (
            self.share("road") >= 0.05
            and self.depth("road") >= 0.6
            and sum(self._bands(name)[: BANDS // 3].sum() for name in tall) >= max(0.8 * upper.sum(), 0.15)
            and len(seen) >= self._needed
            and all(places[name][0] <= self.depth(name) <= places[name][1] for name in seen)
            and all(self.depth("sky") < self.depth(name) + 0.1 for name in seen if "sky" in seen)
        )

    def _bands(self, name: str) -> NDArray[np.float64]:
        if name == "unlabelled":
            return self._shares[:, UNLABELLED]
        return self._shares[:, self._names.index(name)] if name in self._names else np.zeros(BANDS)


def height_word(depth: float) -> str:
    return "high" if depth < 0.38 else "low" if depth > 0.62 else "midway"


def _band_shares(ids: Pixels) -> NDArray[np.float64]:
    """`[BANDS, 256]`, adding up to 1."""
    rows = ids[((np.arange(8 * BANDS) + 0.5) * len(ids) / (8 * BANDS)).astype(int), :: max(ids.shape[1] // 256, 1)]
    return np.stack([np.bincount(band, minlength=256) for band in rows.reshape(BANDS, -1)]) / rows.size
