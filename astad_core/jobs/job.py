"""A dataset, a way to restyle it, and the folder that gets the result."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Protocol

from ..errors import AstadError
from ..frames.frame import Frame
from ..labels.dataset import Dataset
from ..labels.plausibility import require_plausible
from ..progress import SILENT, Watcher
from .chunks import within_memory
from .cluster import Cluster
from .output import OutputFolder
from .protocol import CHUNK_FRAMES, MAX_CHUNK_FRAMES, MAX_VARIANTS
from .report import write_report
from .styling import Styling
from .summary import Summary
from .worker import LocalWorker, Worker

CHUNKS_AT_ONCE = 64  # Sizing a chunk opens its files, which need not be done for all before the first is restyled.

LABELLED_BY_PRIOR = "The frames have no label maps, so the prior labels them from the bank."
NOT_LABELLED = (
    "The frames have no label maps and there is no bank, so each gets one overall change, not one for each class."
)


class RemoteStyling(Protocol):
    """A restyler with its photos, to be run by another process."""

    @property
    def bank(self) -> Path | None: ...

    def worker(self, folder: OutputFolder) -> Worker: ...

    def grouping(self, folder: OutputFolder) -> Callable[[Frame], Hashable]:
        """Frames with the same key are cheaper to restyle one after another."""


@dataclass(frozen=True)
class Job:
    dataset: Dataset
    styling: Styling | RemoteStyling
    output: Path
    variants: int = 1
    mirror: bool = False  # Write the source's own tree, with only its pictures replaced
    trust_labels: bool = False  # Skip the check that the labels fit their pictures
    only: frozenset[str] | None = None  # The names of the frames to restyle, if not all

    def __post_init__(self) -> None:
        if not 1 <= self.variants <= MAX_VARIANTS:
            raise AstadError(f"The number of variants must lie between 1 and {MAX_VARIANTS}, not {self.variants}.")

    def run(self, watcher: Watcher = SILENT, chunk: int = CHUNK_FRAMES, cluster: Cluster | None = None) -> Summary:
        """Do whatever is not done, `chunk` frames at a time, and write the manifest and the report."""
        if not 1 <= chunk <= MAX_CHUNK_FRAMES:
            raise AstadError(f"A chunk must hold between 1 and {MAX_CHUNK_FRAMES} frames, not {chunk}.")
        folder = self.folder
        folder.check_usable()
        if not self.trust_labels:
            require_plausible(self.dataset)
        if not self.dataset.labelled:
            watcher.note(LABELLED_BY_PRIOR if self.styling.bank else NOT_LABELLED)
        if reason := folder.bank.why_outdated():
            watcher.note(f"The bank is outdated, since {reason}. It will be learnt again, and every frame redone.")
        missing = folder.missing(self.frames)

        def on_chunk(frames: Sequence[Frame]) -> None:
            missing.difference_update(frame.name for frame in frames)
            watcher.frames(len(self.frames) - len(missing), len(self.frames))

        chunks = self._chunks(folder, chunk, frozenset(missing))
        if cluster:
            cluster.run(partial(_worker, self.styling, folder), list(chunks), on_chunk)
        else:
            with closing(_worker(self.styling, folder)) as worker:
                while some := list(islice(chunks, CHUNKS_AT_ONCE)):
                    worker.run(some, on_chunk, watcher)
        summary = folder.finish(self.only)
        write_report(folder)
        return summary

    @cached_property
    def frames(self) -> list[Frame]:
        return [frame for frame in self.dataset.frames if self.only is None or frame.name in self.only]

    @property
    def folder(self) -> OutputFolder:
        return OutputFolder(self.output.absolute(), self.dataset, self.variants, mirror=self.mirror)

    def _chunks(self, folder: OutputFolder, size: int, missing: frozenset[str]) -> Iterator[Sequence[Frame]]:
        """An unfinished chunk goes whole, so that its frames are batched, and so rounded, as they first were."""
        if not missing:  # A worker is still needed, to notice changed settings.
            yield self.frames[:1]
            return
        key = (lambda frame: None) if isinstance(self.styling, Styling) else self.styling.grouping(folder)
        groups = defaultdict(list)
        for frame in self.frames:
            groups[key(frame)].append(frame)
        for group in groups.values():
            for start in range(0, len(group), size):
                if any(frame.name in missing for frame in group[start : start + size]):
                    runs = within_memory(self.dataset, group[start : start + size], self.variants)
                    yield from (run for run in runs if any(frame.name in missing for frame in run))


def _worker(styling: Styling | RemoteStyling, folder: OutputFolder) -> Worker:
    return LocalWorker(styling, folder) if isinstance(styling, Styling) else styling.worker(folder)
