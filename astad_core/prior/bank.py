"""What labelled frames say about each class's features, summed so that any number of frames fits."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import AstadError
from ..labels.checks import require_same_size
from ..labels.classes import UNLABELLED, ClassSet
from ..storage import TensorFile
from .encoder import Encoder, last_layer

BANK_FILE = TensorFile("prototype bank", 1, "Build it again.", header_key="astad_prototype_bank")
TENSOR_NAMES = ("prototypes", "counts", "means", "covariance")


@dataclass(frozen=True, eq=False)
class PrototypeBank:
    """Moments of patch features, in float32 on the CPU. A patch counts toward each class by its share of pixels.

    `counts` and `means` have one more row than there are classes, for the camera car's bonnet.
    """

    encoder_name: str
    classes: ClassSet
    prototypes: Tensor  # [K, D] Eq. 1; zero for a class that no frame holds
    counts: Tensor  # [K + 1] patches
    means: Tensor  # [K + 1, 2 * D]
    covariance: Tensor  # [2 * D, 2 * D] within classes, pooled
    origin: dict[str, Any] | None = None  # The files that it was learnt from, if it was learnt from a dataset


def patch_shares(ids: Tensor, grid: tuple[int, int], class_count: int) -> Tensor:
    """The share `[rows * columns, K]` of each patch that each class of `ids` `[H, W]` covers."""
    rows, columns = grid
    ids = ids.repeat_interleave(-(-rows // ids.shape[0]), 0).repeat_interleave(-(-columns // ids.shape[1]), 1)
    row, column = (
        (2 * torch.arange(pixels, dtype=torch.int32) + 1) * patches // (2 * pixels)
        for pixels, patches in zip(ids.shape, grid, strict=True)
    )
    cells = (row[:, None] * columns + column) * 256 + ids
    pixels = cells.flatten().bincount(minlength=rows * columns * 256).view(-1, 256).double()
    if pixels[:, class_count:UNLABELLED].any():
        raise AstadError(f"The labels hold ids beyond their {class_count} classes. Check the label format.")
    return pixels[:, :class_count] / pixels.sum(1, keepdim=True)


def find_bonnet(ids: Tensor, classes: ClassSet) -> Tensor:
    """Mask `[H, W]` of the camera car: things or unlabelled pixels that rise from most of the bottom edge."""
    bonnet = torch.zeros_like(ids, dtype=torch.bool)
    top = len(ids) - len(ids) // 4
    candidates = torch.isin(ids[top:], ids.new_tensor([*classes.things, UNLABELLED]))
    if candidates[-1:].sum() > ids.shape[1] / 2:
        bonnet[top:] = candidates.flip(0).cummin(0).values.flip(0)
    return bonnet


@torch.no_grad()
def build_bank(encoder: Encoder, frames: Iterable[tuple[Tensor, Tensor]], classes: ClassSet) -> PrototypeBank:
    """Summarise (RGB `[3, H, W]` in 0..1, ids `[H, W]` uint8) pairs, holding one at a time."""
    prototypes = counts = sums = products = torch.zeros(1, dtype=torch.float64)
    for picture, ids in frames:
        require_same_size(picture.shape[1:], ids.shape, "A frame")
        ids = ids.cpu()
        if (ids == UNLABELLED).all():
            continue
        features = encoder(picture)
        grid = (features.shape[0], features.shape[1])
        features = features.flatten(0, 1)
        bonnet = find_bonnet(ids, classes)
        scene = patch_shares(ids.masked_fill(bonnet, UNLABELLED), grid, len(classes))
        shares = torch.cat([scene, patch_shares(bonnet.byte(), grid, 2)[:, 1:]], dim=1)
        precise = features.cpu().double()
        prototypes = prototypes + patch_shares(ids, grid, len(classes)).T @ last_layer(precise)
        counts = counts + shares.sum(0)
        sums = sums + shares.T @ precise
        products = products + (features.T * shares.sum(1).to(features) @ features).cpu()
    if not counts[:-1].any():
        raise AstadError("The frames for the prototype bank have no labelled pixel. Check the labels and their format.")
    means = (sums / counts[:, None]).nan_to_num()
    covariance = (products - means.T @ sums) / counts.sum()
    prototypes = F.normalize(prototypes, dim=1)
    return PrototypeBank(encoder.name, classes, prototypes.float(), counts.float(), means.float(), covariance.float())


def save_bank(bank: PrototypeBank, path: Path) -> None:
    """Write the bank atomically. The same bank gives the same bytes."""
    details = {"encoder": bank.encoder_name, "classes": bank.classes.to_dict(), "origin": bank.origin}
    BANK_FILE.save(path, {name: getattr(bank, name) for name in TENSOR_NAMES}, details)


def load_bank(path: Path) -> PrototypeBank:
    """Read what `save_bank` wrote."""
    stored, details = BANK_FILE.load(path)
    with BANK_FILE.explained(path):
        tensors = {name: stored[name].float() for name in TENSOR_NAMES}
        classes = ClassSet.from_dict(details["classes"])
        bank = PrototypeBank(str(details["encoder"]), classes, **tensors, origin=details.get("origin"))
        _validate(bank)
    return bank


def _validate(bank: PrototypeBank) -> None:
    rows, width = len(bank.classes) + 1, 2 * bank.prototypes.shape[-1]
    tensors = [getattr(bank, name) for name in TENSOR_NAMES]
    if [tensor.shape for tensor in tensors] != [(rows - 1, width // 2), (rows,), (rows, width), (width, width)]:
        raise ValueError("its tensors do not fit its classes")
    if len(bank.classes) > UNLABELLED or len(bank.classes.colors) != len(bank.classes):
        raise ValueError("its classes are damaged")
    if not all(tensor.isfinite().all() for tensor in tensors) or not (bank.counts[:-1] > 0).any():
        raise ValueError("its numbers are damaged")
