"""Reading a chunk of a dataset, with a record of exactly which files were read."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from ..errors import AstadError
from ..files import file_hash, file_stamp
from ..frames.frame import Frame
from ..images import Pixels
from ..labels.dataset import Dataset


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
    ends_dataset: bool = False


def frame_named(dataset: Dataset, name: str) -> Frame | None:
    index = bisect_left(dataset.frames, name, key=lambda frame: frame.name)
    return dataset.frames[index] if index < len(dataset) and dataset.frames[index].name == name else None


def frames_named(dataset: Dataset, names: Iterable[str]) -> list[Frame]:
    frames = []
    for name in names:
        if not (frame := frame_named(dataset, name) or frame_named(dataset, name.strip())):
            raise AstadError(f"{dataset.root} has no frame {name!r}. Names look like {dataset.frames[0].name!r}.")
        frames.append(frame)
    return frames


def read_chunk(dataset: Dataset, frames: Sequence[Frame]) -> Chunk:
    """Decode `frames` on every core. A bad one is noted and left out."""

    def read(frame: Frame) -> Source | str:
        try:
            rgb, ids = dataset.read(frame)
            return Source(frame, rgb, ids, {"sha256": _hashes(frame), "stamps": stamps(frame)})
        except (AstadError, OSError) as error:
            return str(error)

    with ThreadPoolExecutor() as pool:
        results = dict(zip(frames, pool.map(read, frames), strict=True))
    failures = {frame.name: result for frame, result in results.items() if isinstance(result, str)}
    return Chunk(dataset, [result for result in results.values() if isinstance(result, Source)], failures)


def stamps(frame: Frame) -> list[list[int]]:
    return [list(file_stamp(path)) for path in frame.sources]


def _hashes(frame: Frame) -> list[str]:
    return list(map(file_hash, frame.sources))


def unchanged(frame: Frame, inputs: dict[str, Any]) -> bool:
    """Whether the frame's files are still those in a record. They are read only if their size or date differs."""
    try:
        return stamps(frame) == inputs["stamps"] or _hashes(frame) == inputs["sha256"]
    except OSError:
        return False
