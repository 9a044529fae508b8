"""Scoring restyled frames and writing them out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from torch import Tensor

from ..errors import AstadError
from ..labels.maps import LabelMaps
from ..scores.frame import Scores, frame_scores, overall
from ..tensors import as_planes, to_pixels
from ..threads import on_every_core
from ..transfer.fidelity import is_blank
from ..transfer.inputs import check_frames
from .chunks import Chunk, Source
from .output import OutputFolder
from .summary import listed

RUINED = "The restyled frame is black or one flat colour. Check the photos and the model."


class Result(NamedTuple):
    source: Source
    images: list[Tensor]  # [3, H, W] for each variant
    ids: Tensor  # [H, W]
    seed: int | None
    scores: Sequence[Scores] = ()  # Of each variant, if they are known already

    @property
    def is_ruined(self) -> bool:
        return any(map(is_blank, self.images))


@dataclass(frozen=True)
class Outcome:
    """What becomes of a chunk's frames."""

    fresh: list[Result]
    done_before: int
    failures: dict[str, str]

    @classmethod
    def of(cls, folder: OutputFolder, chunk: Chunk, results: Sequence[Result]) -> "Outcome":
        missing = folder.missing(source.frame for source in chunk.sources)
        wanted = [result for result in results if result.source.frame.name in missing]
        ruined = {result.source.frame.name: RUINED for result in wanted if result.is_ruined}
        fresh = [result for result in wanted if result.source.frame.name not in ruined]
        return cls(fresh, len(chunk.sources) - len(missing), chunk.failures | ruined)

    def save(self, folder: OutputFolder) -> None:
        """Write on every core."""
        for name, error in self.failures.items():
            folder.records.add_failure(name, error)
        list(on_every_core(partial(_save, folder, folder.bank.identity()), self.fresh))

    def __str__(self) -> str:
        counts = f"This chunk: {len(self.fresh)} restyled, {self.done_before} done before, {len(self.failures)} failed."
        return "\n".join([counts, *listed("Failed", list(self.failures.items()))])


def match_results(
    chunk: Chunk, images: Sequence[Tensor], labels: Sequence[LabelMaps], scores: Sequence[Sequence[Scores]]
) -> list[Result]:
    """Pair batches of restyled `images` `[B, 3, H, W]` with their sources, by the names in `labels`.

    A batch's `scores` are empty if they are not known yet.
    """
    expected = sorted(source.frame.name for source in chunk.sources for _ in range(chunk.variants))
    if len(images) != len(labels) or sorted(name for maps in labels for name in maps.names) != expected:
        raise AstadError("The images and labels are not those of the chunk. Take all from the same ASTAD Load Frames.")
    sources, results = {source.frame.name: source for source in chunk.sources}, []
    for batch, maps, known in zip(images, labels, scores, strict=True):
        check_frames(batch, maps)
        for first in range(0, len(batch), chunk.variants):
            rows, seed = slice(first, first + chunk.variants), maps.seeds[first] if maps.seeds else None
            results.append(
                Result(sources[maps.names[first]], list(batch[rows].cpu()), maps.ids[first], seed, known[rows])
            )
    return results


def _save(folder: OutputFolder, bank: str | None, result: Result) -> None:
    source = result.source
    original = as_planes(source.rgb)
    worst = min(
        result.scores or (frame_scores(original, image, result.ids, folder.dataset.classes) for image in result.images),
        key=overall,
    )
    files = folder.tree.encoded(source.frame, list(map(to_pixels, result.images)), result.ids.numpy())
    folder.write(source.frame.name, files, {"inputs": source.inputs, "bank": bank, "seed": result.seed, **worst})
