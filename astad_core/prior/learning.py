"""Learning a bank from a dataset, with a record of the files that it came from."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..errors import AstadError
from ..files import file_hash
from ..frames.frame import Frame
from ..images import is_flat
from ..labels.dataset import Dataset
from ..progress import Track, untracked
from ..tensors import as_planes
from .bank import PrototypeBank, build_bank
from .encoder import Encoder

BANK_FRAMES = 64  # For label maps that are kept or trained on
RESTYLING_FRAMES = 32  # Restyling needs only the large classes, which these learn as well. Fewer do not.


def learn_bank(encoder: Encoder, dataset: Dataset, count: int = BANK_FRAMES, track: Track = untracked) -> PrototypeBank:
    """A bank of up to `count` evenly spread frames."""
    taken: list[Frame] = []
    bank = build_bank(
        encoder, track(spread_frames(dataset, count, taken.append), min(count, len(dataset))), dataset.classes
    )
    hashes = {frame.name: list(map(file_hash, frame.sources)) for frame in taken}
    return replace(bank, origin=origin_of(dataset, count) | {"frames": hashes})


def origin_of(dataset: Dataset, count: int) -> dict[str, Any]:
    """How a bank is learnt from `dataset`, apart from which frames are taken."""
    return {"asked_for": count, "label_table": dataset.label_format.checksum}


def spread_frames(
    dataset: Dataset, count: int, on_frame: Callable[[Frame], None] = lambda frame: None
) -> Iterator[tuple[Tensor, Tensor]]:
    """Up to `count` evenly spread frames as bytes, with their ids. An unreadable or flat one gives way to the next."""
    count = min(count, len(dataset))
    failure, found = None, False
    for part in range(count):
        for frame in dataset.frames[part * len(dataset) // count : (part + 1) * len(dataset) // count]:
            try:
                rgb, ids = dataset.read(frame)
                if is_flat(rgb):
                    raise AstadError(f"{frame.image} is one flat colour.")
            except AstadError as error:
                logging.getLogger(__name__).warning("Left out of the prototype bank: %s", error)
                failure = error
                continue
            found = True
            on_frame(frame)
            yield as_planes(rgb), torch.tensor(ids)
            break
    if failure and not found:
        raise AstadError(f"No frame of {dataset.root} could be read. {failure}")
