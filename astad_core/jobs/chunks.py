"""Reading a few frames at a time, with a record of exactly which files were read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import AstadError
from ..files import file_hash, file_stamp
from ..frames.frame import Frame
from ..images import Pixels, open_image
from ..labels.dataset import Dataset
from ..labels.maps import LabelMaps
from ..tensors import as_planes
from ..threads import on_every_core
from .anchors import anchors_of
from .frame_reading import read_frame

CHUNK_PIXELS = 16 * 2048 * 1080  # Sixteen 2K frames, or one of 8K


@dataclass(frozen=True)
class Source:
    frame: Frame
    rgb: Pixels  # [H, W, 3]
    ids: Pixels  # [H, W]
    inputs: dict[str, Any]  # For the manifest


@dataclass(frozen=True)
class Chunk:
    dataset: Dataset
    sources: list[Source]
    failures: dict[str, str]  # By frame name
    variants: int = 1
    ends_job: bool = False
    only: frozenset[str] | None = None  # The job's frames, if it is not the whole dataset

    def batch(self, sources: Sequence[Source]) -> tuple[Tensor, LabelMaps]:
        """Some `sources` of one size as bytes `[B, 3, H, W]` with their labels: a row for each variant of each."""
        rows = [(source, variant) for source in sources for variant in range(self.variants)]
        anchors = anchors_of(self.dataset)
        labels = LabelMaps(
            torch.from_numpy(np.stack([source.ids for source, _ in rows])),
            self.dataset.classes,
            tuple(source.frame.name for source, _ in rows),
            given_draws=tuple(anchors.draw(source.frame, variant) for source, variant in rows),
            anchors=tuple(anchors.around(source.frame) for source, _ in rows),
        )
        return as_planes(np.stack([source.rgb for source, _ in rows])), labels


def within_memory(dataset: Dataset, frames: Sequence[Frame], variants: int = 1) -> Iterator[list[Frame]]:
    """Cut `frames` into runs of at most CHUNK_PIXELS, by their headers alone. A larger frame goes by itself."""
    run: list[Frame] = []
    total = 0
    for frame in frames:
        pixels = variants * _pixel_count(dataset, frame)
        if run and total + pixels > CHUNK_PIXELS:
            yield run
            run, total = [], 0
        run.append(frame)
        total += pixels
    if run:
        yield run


def read_chunk(dataset: Dataset, frames: Sequence[Frame]) -> Chunk:
    """Decode `frames` on every core. A bad one is noted and left out."""

    def read(frame: Frame) -> Source | str:
        try:
            return _read_source(dataset, frame)
        except (AstadError, OSError) as error:
            return str(error)

    results = dict(zip(frames, on_every_core(read, frames), strict=True))
    failures = {frame.name: result for frame, result in results.items() if isinstance(result, str)}
    return Chunk(dataset, [result for result in results.values() if isinstance(result, Source)], failures)


def stamps(frame: Frame) -> list[list[int]]:
    return [list(file_stamp(path)) for path in frame.sources]


def unchanged(frame: Frame, inputs: dict[str, Any]) -> bool:
    """Whether the frame's files are still those in a record. They are read only if their size or date differs."""
    try:
        return stamps(frame) == inputs["stamps"] or list(map(file_hash, frame.sources)) == inputs["sha256"]
    except OSError:
        return False


def has_picture(frame: Frame, inputs: dict[str, Any]) -> bool:
    """Whether the frame's picture is the one in a record, whatever has become of its labels."""
    return frame.image.is_file() and file_hash(frame.image) == inputs["sha256"][0]


def _read_source(dataset: Dataset, frame: Frame) -> Source:
    rgb, ids = read_frame(dataset, frame)
    return Source(frame, rgb, ids, {"sha256": list(map(file_hash, frame.sources)), "stamps": stamps(frame)})


def _pixel_count(dataset: Dataset, frame: Frame) -> int:
    try:
        dataset.confine(frame.image)
        with open_image(frame.image) as image:
            return image.width * image.height
    except AstadError:  # Reading it will say why.
        return 0
