"""What labelled frames say about each class's features, summed so that any number of frames fits."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import AstadError
from ..labels.checks import require_same_size
from ..labels.classes import UNLABELLED, ClassSet
from ..labels.maps import resize_labels
from ..storage import TensorFile
from ..tensors import as_unit
from .encoder import Encoder, last_layer
from .matching import discriminant
from .night import at_night

BANK_FILE = TensorFile("prototype bank", 1, "Build it again.", header_key="astad_prototype_bank")
TENSOR_NAMES = ("prototypes", "counts", "means", "covariance")
FRAME_PATCHES = 1024  # Half as many again lose 0.02 of pixel accuracy.
NIGHT_EVERY = 6  # Frames between those that are also learnt at night
NIGHT_PATCHES = 512
PATCH_SIDE = 14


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

    @cached_property
    def discriminant(self) -> tuple[Tensor, Tensor]:
        """Weights `[2 * D, K + 1]` and biases `[K + 1]` that score a patch's features for each row of `means`."""
        return discriminant(self.means, self.covariance)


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


def at_patch_scale(ids: Tensor, grid: tuple[int, int]) -> Tensor:
    """`ids` `[H, W]` with no more pixels than the encoder saw in its `grid` of patches."""
    return resize_labels(ids[None], (min(len(ids), grid[0] * PATCH_SIDE), min(ids.shape[1], grid[1] * PATCH_SIDE)))[0]


def find_bonnet(ids: Tensor, classes: ClassSet) -> Tensor:
    """Mask `[H, W]` of the camera car: things or unlabelled pixels that rise from most of the bottom edge."""
    bonnet = torch.zeros_like(ids, dtype=torch.bool)
    top = len(ids) - len(ids) // 4
    candidates = torch.isin(ids[top:], ids.new_tensor([*classes.things, UNLABELLED]))
    if candidates[-1:].sum() > ids.shape[1] / 2:
        bonnet[top:] = candidates.flip(0).cummin(0).values.flip(0)
    return bonnet


class BankSums:
    """The running sums that a bank is made from."""

    TENSOR_NAMES = ("prototypes", "counts", "weights", "sums", "products")

    def __init__(self, classes: ClassSet) -> None:
        self.classes = classes
        self.prototypes = self.counts = self.weights = self.sums = self.products = torch.zeros(1, dtype=torch.float64)

    def add(self, features: Tensor, ids: Tensor, is_copy: bool = False) -> None:
        """Count `features` `[rows, columns, 2 * D]` labelled by `ids` `[H, W]`. Eq. 1 takes no altered copies."""
        grid, class_count = (features.shape[0], features.shape[1]), len(self.classes)
        features, ids = features.flatten(0, 1), at_patch_scale(ids, grid)
        bonnet = find_bonnet(ids, self.classes)
        scene = patch_shares(ids.masked_fill(bonnet, UNLABELLED), grid, class_count)
        shares = torch.cat([scene, patch_shares(bonnet.byte(), grid, 2)[:, 1:]], dim=1)
        # One frame's patches are much alike, so a class weighs there as the square root of its area.
        weights, precise = shares / (shares.sum(0) + 1).sqrt(), features.cpu().double()
        if not is_copy:
            self.prototypes = self.prototypes + patch_shares(ids, grid, class_count).T @ last_layer(precise)
            self.counts = self.counts + shares.sum(0)
        self.weights = self.weights + weights.sum(0)
        self.sums = self.sums + weights.T @ precise
        self.products = self.products + (features.T * weights.sum(1).to(features) @ features).cpu()

    def bank(self, encoder_name: str) -> PrototypeBank:
        if not self.counts[:-1].any():
            raise AstadError(
                "The frames for the prototype bank have no labelled pixel. Check the labels and their format."
            )
        means = (self.sums / self.weights[:, None]).nan_to_num()
        covariance = (self.products - means.T @ self.sums) / self.weights.sum()
        tensors = (F.normalize(self.prototypes, dim=1), self.counts, means, covariance)
        return PrototypeBank(encoder_name, self.classes, *(tensor.float() for tensor in tensors))  # type: ignore[arg-type]


@torch.no_grad()
def build_bank(encoder: Encoder, frames: Iterable[tuple[Tensor, Tensor]], classes: ClassSet) -> PrototypeBank:
    """Summarise (RGB `[3, H, W]` as bytes or in 0..1, ids `[H, W]` uint8) pairs, holding one at a time."""
    sums = BankSums(classes)
    for number, (picture, ids) in enumerate(frames, 1):
        require_same_size(picture.shape[1:], ids.shape, "A frame")
        ids = ids.cpu()
        if (ids == UNLABELLED).all():
            continue
        sums.add(encoder(picture, FRAME_PATCHES), ids)
        if number % NIGHT_EVERY == 0:
            sums.add(encoder(at_night(as_unit(picture), ids, classes, number), NIGHT_PATCHES), ids, is_copy=True)
    return sums.bank(encoder.name)


def with_new_classes(encoder: Encoder, bank: PrototypeBank, photos: Iterable[tuple[Tensor, Tensor]]) -> PrototypeBank:
    """`bank` with the classes that it lacks and labelled `photos` show. They are pairs as for `build_bank`."""
    lacking = (bank.counts[:-1] == 0).nonzero()[:, 0].byte()
    useful = (pair for pair in photos if torch.isin(pair[1].cpu(), lacking).any())
    if (first := next(useful, None)) is None:
        return bank
    other, new = build_bank(encoder, chain([first], useful), bank.classes), lacking.long()
    return replace(
        bank,
        prototypes=bank.prototypes.index_copy(0, new, other.prototypes[new]),
        counts=bank.counts.index_copy(0, new, other.counts[new]),
        means=bank.means.index_copy(0, new, other.means[new]),
        origin=None,
    )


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
