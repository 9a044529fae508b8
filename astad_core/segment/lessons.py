"""What a run learns from: labelled frames, and photos with the labels that a teacher infers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import AstadError
from ..files import file_hash, value_hash
from ..images import Pixels, open_image, read_image, write_png
from ..labels.checks import require_same_classes
from ..labels.classes import ClassSet
from ..labels.dataset import Dataset
from ..prior.bank import build_bank
from ..prior.encoder import ENCODERS, load_encoder
from ..prior.infer import PRIOR_VERSION, infer_prior
from ..prior.learning import BANK_FRAMES, spread_frames
from ..transfer.photos import read_photo
from .pictures import Reader
from .processes import fastest_precision
from .runs import file_list
from .segmenter import SEGMENTER_FILE, load_segmenter
from .stages import Reporter


@dataclass(frozen=True)
class Lessons:
    datasets: Sequence[Dataset]
    given_photos: Sequence[Path]
    teacher: Path | None  # The checkpoint that labels the photos. Without one, the prior does.
    maps: Path  # The folder that keeps the photos' labels, by teacher and by the photo's content
    device: torch.device

    def __post_init__(self) -> None:
        first = self.datasets[0]
        for dataset in self.datasets:
            require_same_classes(first.classes, dataset.classes, first.root, dataset.root)
        if self.teacher:
            with SEGMENTER_FILE.explained(self.teacher):
                classes = ClassSet.from_dict(SEGMENTER_FILE.details(self.teacher)["classes"])
            require_same_classes(first.classes, classes, first.root, self.teacher)

    @property
    def classes(self) -> ClassSet:
        return self.datasets[0].classes

    @cached_property
    def photos(self) -> list[Path]:
        """Without copies, and in an order that no renaming changes."""
        return [self._by_hash[key] for key in sorted(self._by_hash)]

    @cached_property
    def record(self) -> dict[str, Any]:
        """Enough to notice a change."""
        teacher = file_hash(self.teacher) if self.teacher else f"prior {PRIOR_VERSION}"
        files = [file_list(dataset) for dataset in self.datasets]
        return {"files": files, "photos": sorted(self._by_hash), "teacher": teacher if self.photos else None}

    def spread_frames(self, count: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Up to `count` of each dataset, so that a few labelled photos add their classes to many frames'."""
        return (pair for dataset in self.datasets for pair in spread_frames(dataset, count))

    def spread_count(self, count: int) -> int:
        return sum(min(count, len(dataset)) for dataset in self.datasets)

    def labelled_photos(self, reporter: Reporter) -> list[Reader]:
        """Label those that have no kept map yet. Pixels of which the teacher is unsure are unlabelled."""
        taught_by = [self.record["teacher"], None if self.teacher else [ENCODERS[0], self.record["files"]]]
        folder = self.maps / value_hash(taught_by)[:32]
        paths = {self._by_hash[key]: folder / f"{key}.png" for key in sorted(self._by_hash)}
        if missing := [photo for photo, path in paths.items() if not _is_sound(path)]:
            label = self._teachers_labels(self.teacher) if self.teacher else self._priors_labels(reporter)
            for photo in reporter.track("labelling the photos", missing, len(missing)):
                write_png(paths[photo], label(read_photo(photo)).cpu().numpy())
        return [partial(_read_pair, photo, path) for photo, path in paths.items()]

    @cached_property
    def _by_hash(self) -> dict[str, Path]:
        return {file_hash(photo): photo for photo in self.given_photos}

    def _priors_labels(self, reporter: Reporter) -> Callable[[Tensor], Tensor]:
        encoder = load_encoder().to(self.device)
        frames = reporter.track("learning the classes", self.spread_frames(BANK_FRAMES), self.spread_count(BANK_FRAMES))
        bank = build_bank(encoder, frames, self.classes)
        return lambda photo: infer_prior(encoder, bank, photo).labels

    def _teachers_labels(self, checkpoint: Path) -> Callable[[Tensor], Tensor]:
        teacher = load_segmenter(checkpoint)
        teacher.network.to(self.device)
        return partial(teacher.segment, bfloat16=fastest_precision(self.device) == "bfloat16", only_certain=True)


def _read_map(path: Path) -> Pixels:
    with open_image(path) as image:
        return np.asarray(image)


def _is_sound(path: Path) -> bool:
    try:
        return _read_map(path).ndim == 2
    except AstadError:
        return False


def _read_pair(photo: Path, path: Path) -> tuple[Pixels, Pixels]:
    return read_image(photo), _read_map(path)
