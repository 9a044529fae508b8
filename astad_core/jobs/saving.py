"""Scoring restyled frames and writing them out."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import AstadError
from ..labels.maps import LabelMaps
from ..tensors import to_pixels
from ..transfer.fidelity import fidelity, is_blank
from ..transfer.inputs import check_frames
from .output import OutputFolder
from .sources import Chunk, Source


class Result(NamedTuple):
    source: Source
    image: Tensor  # [3, H, W]
    ids: Tensor  # [H, W]
    seed: int | None


def match_results(chunk: Chunk, images: Sequence[Tensor], labels: Sequence[LabelMaps]) -> list[Result]:
    """Pair batches of restyled `images` `[B, 3, H, W]` with their sources, by the names in `labels`."""
    sources = {source.frame.name: source for source in chunk.sources}
    if len(images) != len(labels) or sorted(name for maps in labels for name in maps.names) != sorted(sources):
        raise AstadError("The images and labels are not those of the chunk. Take all from the same ASTAD Load Frames.")
    results: list[Result] = []
    for batch, maps in zip(images, labels, strict=True):
        check_frames(batch, maps)
        seeds: Sequence[int | None] = maps.seeds or [None] * len(batch)
        results += map(Result, map(sources.__getitem__, maps.names), batch.cpu(), maps.ids, seeds)
    return results


def save_chunk(folder: OutputFolder, chunk: Chunk, results: Sequence[Result]) -> None:
    """Write, on every core, the `results` that `folder` lacks, and record the frames that failed."""

    def save(result: Result) -> None:
        source, name = result.source, result.source.frame.name
        if is_blank(result.image):
            folder.fail(name, "The restyled frame is black. Check that the source frame and the photos are not.")
            return
        score = fidelity(torch.from_numpy(source.rgb).movedim(-1, 0), result.image, result.ids)
        record = {"inputs": source.inputs, "seed": result.seed, "fidelity": round(score, 4)}
        folder.write(name, to_pixels(result.image), result.ids.numpy(), record)

    for name, error in chunk.failures.items():
        folder.fail(name, error)
    missing = folder.missing(result.source.frame for result in results)
    with ThreadPoolExecutor() as pool:
        list(pool.map(save, [result for result in results if result.source.frame.name in missing]))
