"""What labelled frames say about each class's features, summed so that any number of frames fits."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..errors import AstadError
from ..files import atomic_path
from ..labels.classes import UNLABELLED, ClassSet
from ..labels.dataset import Dataset
from ..tensors import from_pixels
from .encoder import Encoder, last_layer

BANK_FRAMES = 64
FORMAT_VERSION = 1
HEADER_KEY = "astad_prototype_bank"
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
        if picture.shape[1:] != ids.shape:
            raise AstadError(
                f"A frame is {picture.shape[2]}×{picture.shape[1]} but its labels are {ids.shape[1]}×{ids.shape[0]}. "
                "Give each frame its own labels."
            )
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
    moments = (F.normalize(prototypes, dim=1), counts, means, covariance)
    return PrototypeBank(encoder.name, classes, *(moment.float() for moment in moments))


def bank_frames(dataset: Dataset, count: int = BANK_FRAMES) -> Iterator[tuple[Tensor, Tensor]]:
    """Up to `count` evenly spread frames, for `build_bank`. An unreadable one gives way to the next."""
    total = len(dataset)
    count = min(count, total)
    failure, found = None, False
    for part in range(count):
        for frame in dataset.frames[part * total // count : (part + 1) * total // count]:
            try:
                rgb, ids = dataset.read(frame)
            except AstadError as error:
                logging.getLogger(__name__).warning("Left out of the prototype bank: %s", error)
                failure = error
                continue
            found = True
            yield from_pixels(rgb), torch.tensor(ids)
            break
    if failure and not found:
        raise AstadError(f"No frame of {dataset.root} could be read. {failure}")


def save_bank(bank: PrototypeBank, path: Path) -> None:
    """Write the bank atomically. The same bank gives the same bytes."""
    header = {"version": FORMAT_VERSION, "encoder": bank.encoder_name, "classes": bank.classes.to_dict()}
    tensors = {name: getattr(bank, name).contiguous() for name in TENSOR_NAMES}
    with atomic_path(path) as scratch:  # One metadata entry, because safetensors writes several in any order.
        scratch.write_bytes(save(tensors, {HEADER_KEY: json.dumps(header)}))


def load_bank(path: Path) -> PrototypeBank:
    """Read what `save_bank` wrote."""
    try:
        with safe_open(path, "pt") as stored:
            if HEADER_KEY not in (stored.metadata() or {}):
                raise ValueError("it holds some other tensors")
            header = json.loads(stored.metadata()[HEADER_KEY])
            if header["version"] != FORMAT_VERSION:
                raise ValueError(f"its format is version {header['version']}, not {FORMAT_VERSION}")
            tensors = [stored.get_tensor(name).to(torch.float32, copy=True) for name in TENSOR_NAMES]
        bank = PrototypeBank(str(header["encoder"]), ClassSet.from_dict(header["classes"]), *tensors)
        _validate(bank)
    except FileNotFoundError:
        raise AstadError(f"{path} does not exist.") from None
    except (OSError, SafetensorError, LookupError, TypeError, ValueError) as error:
        raise AstadError(f"{path} is not a usable prototype bank ({error}). Build it again.") from error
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
