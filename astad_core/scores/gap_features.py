"""What the gap compares: how each class looks to the early layers of DINOv2."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import AstadError
from ..labels.classes import UNLABELLED, ClassSet
from ..prior.bank import PATCH_SIDE, at_patch_scale, find_bonnet, patch_shares
from ..prior.encoder import Encoder, patch_grid
from ..prior.on_cpu import quickest_on
from ..tensors import as_bytes, is_finite

GAP_ENCODER = "facebook/dinov2-small"
LAYERS = (2, 4)  # They see colour and texture. Deeper ones see mostly what is shown, and noise brings them closer.
PATCHES = 480

Labelled = tuple[Tensor, Tensor]  # A picture [3, H, W], as bytes or in 0..1, and its ids at any size


class Features(NamedTuple):
    """Sums over each picture's patches. A patch counts toward a class by its share, and the last row takes them all."""

    counts: Tensor  # [P, K + 1]
    sums: Tensor  # [P, K + 1, D]
    squares: Tensor  # [P, D]

    def rows(self, rows: Tensor | slice) -> "Features":
        return Features(*(part[rows] for part in self))


def as_measured(picture: Tensor, ids: Tensor) -> Labelled:
    """As bytes, at the small size at which the gap sees them."""
    if not is_finite(picture):
        raise AstadError("The pictures hold NaN or infinite values, so they have no gap.")
    rows, columns = patch_grid(picture.shape[1], picture.shape[2], PATCHES)
    size = (rows * PATCH_SIDE, columns * PATCH_SIDE)
    small = F.interpolate(as_bytes(picture.cpu())[None], size, mode="bicubic", antialias=True)[0]
    return small, at_patch_scale(ids.cpu(), (rows, columns))


@torch.no_grad()
def class_features(encoder: Encoder, pictures: Iterable[Labelled], classes: ClassSet) -> Features:
    """Holds one picture at a time. The camera car's bonnet counts toward no class."""
    rows = []
    for picture, ids in pictures:
        picture, ids = as_measured(picture, ids)
        grid = (picture.shape[1] // PATCH_SIDE, picture.shape[2] // PATCH_SIDE)
        with quickest_on(next(encoder.parameters()).device):
            patches = _early_features(encoder, picture, grid)
        shares = patch_shares(ids.masked_fill(find_bonnet(ids, classes), UNLABELLED), grid, len(classes)).float()
        shares = F.pad(shares, (0, 1), value=1)
        rows.append((shares.sum(0), shares.T @ patches, patches.square().sum(0)))
    if not rows:
        raise AstadError("There are no pictures to measure the gap on.")
    return Features(*map(torch.stack, zip(*rows, strict=True)))


def _early_features(encoder: Encoder, picture: Tensor, grid: tuple[int, int]) -> Tensor:
    """`[rows * columns, D]`, on the CPU. The layers beyond LAYERS are never run."""
    tokens = encoder.model.get_submodule("embeddings")(encoder.pixels(picture, grid))
    layers: list[nn.Module] = list(encoder.model.get_submodule("encoder.layer").children())
    kept = []
    for depth, layer in enumerate(layers[: max(LAYERS)], 1):
        tokens = layer(tokens)
        tokens = tokens[0] if isinstance(tokens, tuple) else tokens  # Older versions of transformers give a tuple.
        if depth in LAYERS:
            kept.append(tokens[0, -grid[0] * grid[1] :])
    return torch.cat(kept, dim=1).float().cpu()
