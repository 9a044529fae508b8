"""What labelled frames say about each class's features, summed so that any number of frames fits."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..errors import AstadError
from ..files import atomic_path
from ..labels.classes import UNLABELLED, ClassSet
from .encoder import Encoder

if TYPE_CHECKING:
    from ..labels.dataset import Dataset

BANK_FRAMES = 64
FORMAT_VERSION = 1
HEADER_KEY = "astad_prototype_bank"


@dataclass(frozen=True, eq=False)
class PrototypeBank:
    """Moments of patch features, in float32 on the CPU. A patch counts toward each class by its share of pixels."""

    encoder_name: str
    classes: ClassSet
    counts: Tensor  # [K] patches
    means: Tensor  # [K, D]; zero for a class that no frame holds
    covariance: Tensor  # [D, D] within classes, pooled


def class_shares(ids: Tensor, grid: tuple[int, int], class_count: int) -> Tensor:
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


@torch.no_grad()
def build_bank(encoder: Encoder, frames: Iterable[tuple[Tensor, Tensor]], classes: ClassSet) -> PrototypeBank:
    """Summarise (RGB `[3, H, W]` in 0..1, ids `[H, W]` uint8) pairs, holding one at a time."""
    counts = sums = products = torch.zeros((), dtype=torch.float64)
    for picture, ids in frames:
        if picture.shape[1:] != ids.shape:
            raise AstadError(
                f"A frame is {picture.shape[2]}×{picture.shape[1]} but its labels are {ids.shape[1]}×{ids.shape[0]}. "
                "Give each frame its own labels."
            )
        if (ids == UNLABELLED).all():
            continue
        grid = encoder(picture).cpu().double()
        features = grid.flatten(0, 1)
        shares = class_shares(ids.cpu(), grid.shape[:2], len(classes))
        counts = counts + shares.sum(0)
        sums = sums + shares.T @ features
        products = products + (features * shares.sum(1, keepdim=True)).T @ features
    if not counts.any():
        raise AstadError("The frames for the prototype bank have no labelled pixel. Check the labels and their format.")
    means = (sums / counts[:, None]).nan_to_num()
    covariance = (products - means.T @ sums) / counts.sum()
    return PrototypeBank(encoder.name, classes, counts.float(), means.float(), covariance.float())


def bank_frames(dataset: "Dataset", count: int = BANK_FRAMES) -> Iterator[tuple[Tensor, Tensor]]:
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
            yield torch.tensor(rgb).permute(2, 0, 1) / 255, torch.tensor(ids)
            break
    if failure and not found:
        raise AstadError(f"No frame of {dataset.root} could be read. {failure}")


def save_bank(bank: PrototypeBank, path: Path) -> None:
    """Write the bank atomically. The same bank gives the same bytes."""
    header = {"version": FORMAT_VERSION, "encoder": bank.encoder_name, "classes": bank.classes.to_dict()}
    tensors = {"counts": bank.counts, "means": bank.means, "covariance": bank.covariance}
    with atomic_path(path) as scratch:  # One metadata entry, because safetensors writes several in any order.
        scratch.write_bytes(save(tensors, {HEADER_KEY: json.dumps(header)}))


def load_bank(path: Path) -> PrototypeBank:
    """Read what `save_bank` wrote."""
    try:
        with safe_open(path, "pt") as stored:
            header = json.loads(stored.metadata()[HEADER_KEY])
            if header["version"] != FORMAT_VERSION:
                raise AstadError(f"it has format version {header['version']}, and we read {FORMAT_VERSION}")
            counts, means, covariance = (
                stored.get_tensor(key).float().clone() for key in ("counts", "means", "covariance")
            )
        classes = ClassSet.from_dict(header["classes"])
        return PrototypeBank(header["encoder"], classes, counts, means, covariance)
    except FileNotFoundError:
        raise AstadError(f"{path} does not exist.") from None
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise AstadError(f"{path} is not a usable prototype bank ({error}). Build it again.") from error
