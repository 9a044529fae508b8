"""What the gap compares: how each class looks to the early layers of DINOv2."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import AstadError
from ..labels.classes import UNLABELLED, ClassSet
from ..prior.bank import find_bonnet, patch_shares
from ..prior.encoder import Encoder, patch_grid
from ..transfer.fidelity import as_unit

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


@torch.no_grad()
def class_features(encoder: Encoder, pictures: Iterable[Labelled], classes: ClassSet) -> Features:
    """Holds one picture at a time. The camera car's bonnet counts toward no class."""
    rows = []
    for picture, ids in pictures:
        grid, ids = patch_grid(picture.shape[1], picture.shape[2], PATCHES), ids.cpu()
        patches = _early_features(encoder, picture, grid)
        shares = patch_shares(ids.masked_fill(find_bonnet(ids, classes), UNLABELLED), grid, len(classes)).float()
        shares = F.pad(shares, (0, 1), value=1)
        rows.append((shares.sum(0), shares.T @ patches, patches.square().sum(0)))
    if not rows:
        raise AstadError("There are no pictures to measure the gap on.")
    features = Features(*map(torch.stack, zip(*rows, strict=True)))
    if not features.squares.isfinite().all():
        raise AstadError("The pictures hold NaN or infinite values, so they have no gap.")
    return features


def _early_features(encoder: Encoder, picture: Tensor, grid: tuple[int, int]) -> Tensor:
    """`[rows * columns, D]`, on the CPU. The layers beyond LAYERS are never run."""
    tokens = encoder.model.get_submodule("embeddings")(encoder.pixels(as_unit(picture.cpu()), grid))
    layers: list[nn.Module] = list(encoder.model.get_submodule("encoder.layer").children())
    kept = []
    for depth, layer in enumerate(layers[: max(LAYERS)], 1):
        tokens = layer(tokens)
        tokens = tokens[0] if isinstance(tokens, tuple) else tokens  # Older versions of transformers give a tuple.
        if depth in LAYERS:
            kept.append(tokens[0, -grid[0] * grid[1] :])
    return torch.cat(kept, dim=1).float().cpu()
