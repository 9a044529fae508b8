"""Pool several photos into one reference of fixed size, by choosing tiles from each.

Features are computed on whole photos and only then cut up, so each tile keeps its context.
"""

from collections.abc import Sequence

import torch
from einops import rearrange
from torch import Tensor

from ..moments import class_members
from ..sizing import TILE

TILES_PER_CLASS = 2


class Mosaic:
    """Which tiles each photo gives. The mosaic has the first photo's size, and a single photo is its own mosaic."""

    def __init__(self, label_maps: Sequence[Tensor], class_count: int) -> None:
        """`label_maps` are `[H, W]`, in whole tiles."""
        self._rows = [len(labels) // TILE for labels in label_maps]
        tiles = [_tiles(labels[..., None], len(labels) // TILE)[:, ::8, ::8, 0] for labels in label_maps]
        chosen = _choose(class_members(torch.cat(tiles), class_count, torch.float32).mean(-1), len(tiles[0]))
        self.chosen = [mask.nonzero()[:, 0] for mask in chosen.split([len(photo) for photo in tiles])]

    def cut(self, photo: int, grid: Tensor) -> Tensor:
        """That photo's tiles `[T, t, t, C]`, from any grid `[h, w, C]` that covers it."""
        return _tiles(grid, self._rows[photo])[self.chosen[photo]]

    def join(self, pieces: Sequence[Tensor]) -> Tensor:
        """Every photo's tiles, in order, as one grid `[h, w, C]`."""
        return rearrange(torch.cat(list(pieces)), "(row column) y x c -> (row y) (column x) c", row=self._rows[0])


def _tiles(grid: Tensor, rows: int) -> Tensor:
    side = len(grid) // rows
    return rearrange(grid, "(row y) (column x) c -> (row column) y x c", y=side, x=side)


def _choose(coverage: Tensor, budget: int) -> Tensor:
    """Pick `budget` of the tiles whose class shares are `coverage` `[T, K]`, as a mask `[T]`.

    Each class's fullest tiles go first, so that one seen in a single photo survives. The rest are spread at random.
    """
    # Ties are broken at random, so that the first photo is not favoured.
    chance = torch.rand(len(coverage), generator=torch.Generator().manual_seed(0))
    shares, fullest = (coverage * (1 + 0.01 * chance[:, None])).sort(dim=0, descending=True, stable=True)
    tier = torch.zeros(len(coverage))
    for rank in reversed(range(min(TILES_PER_CLASS, len(coverage)))):
        tier[fullest[rank][shares[rank] > 0]] = TILES_PER_CLASS - rank
    chosen = (tier + chance).argsort(descending=True, stable=True)[:budget]
    return torch.zeros(len(coverage), dtype=torch.bool).index_fill_(0, chosen, True)
