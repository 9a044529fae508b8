"""Whatever restyles a job's chunks, and the one that does so in this process."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Protocol

from ..frames.frame import Frame
from ..prior.bank import PrototypeBank
from ..prior.encoder import ENCODERS
from ..prior.kept import reusable_bank
from ..prior.learning import RESTYLING_FRAMES
from ..progress import SILENT, Watcher
from ..transfer.restyler import Look
from ..transfer.unlabelled import with_inferred_labels
from .chunks import Chunk, Source
from .output import OutputFolder
from .overlap import Overlap
from .saving import Outcome, Result
from .styling import LEARNING, Styling, local_prior

OnChunk = Callable[[Sequence[Frame]], None]


class Worker(Protocol):
    def run(self, chunks: Sequence[Sequence[Frame]], on_chunk: OnChunk = ..., watcher: Watcher = ...) -> None:
        """Claim the output folder, restyle what it lacks of `chunks`, and return once that is on disk."""

    def close(self) -> None: ...


class LocalWorker:
    def __init__(self, styling: Styling, folder: OutputFolder) -> None:
        self._styling, self._folder = styling, folder
        self._watcher = SILENT
        self._overlap = Overlap()
        self._prior = local_prior()

    def run(
        self, chunks: Sequence[Sequence[Frame]], on_chunk: OnChunk = lambda frames: None, watcher: Watcher = SILENT
    ) -> None:
        folder, self._watcher = self._folder, watcher
        self._styling.restyler.strengths.parse(folder.dataset.classes)  # A typing mistake should not wait for the bank.
        folder.claim(self._styling.settings())
        for frames, upcoming in zip(chunks, [*chunks[1:], []], strict=True):
            chunk = replace(self._overlap.read(folder.dataset, frames, upcoming), variants=folder.variants)
            self._overlap.write(partial(self._outcome(chunk).save, folder))
            on_chunk(frames)
        self._overlap.wait()

    def close(self) -> None:
        self._overlap.wait()

    def _outcome(self, chunk: Chunk) -> Outcome:
        missing = self._folder.missing(source.frame for source in chunk.sources)
        results, failures = [], dict(chunk.failures)
        for source in (source for source in chunk.sources if source.frame.name in missing):
            look = self._look  # A fault in the photos or the bank is no fault of this frame.
            try:
                results.append(self._restyle(look, chunk, source))
            except Exception as error:  # Whatever one frame does to the method, the others go on.
                failures[source.frame.name] = str(error) or repr(error)
        return Outcome.of(self._folder, replace(chunk, failures=failures), results)

    def _restyle(self, look: Look, chunk: Chunk, source: Source) -> Result:
        restyler, (frames, labels) = self._styling.restyler, chunk.batch([source])
        inferred = with_inferred_labels(frames, labels, look.photos.bank, self._prior.encoder)
        images = restyler.restyle(look, frames, inferred)
        return Result(source, list(images.cpu()), labels.ids[0], next(iter(restyler.noise_seeds(labels)), None))

    @cached_property
    def _look(self) -> Look:
        """Made when the first frame needs it, so a finished job loads no model."""
        dataset = self._folder.dataset
        look = self._styling.look(self._prior, self._bank, self._watcher)
        if dataset.labelled:
            look.photos.check_classes(dataset.classes)
        self._folder.adopt(look.photos)
        return look

    def _bank(self) -> PrototypeBank | None:
        dataset = self._folder.dataset
        if not dataset.labelled:
            return None
        kept = reusable_bank(self._folder.bank.path, dataset, RESTYLING_FRAMES, ENCODERS[0])
        return kept or self._prior.bank(dataset, track=self._watcher.track(LEARNING))
