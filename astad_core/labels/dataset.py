"""A folder of images and labels, opened as frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..errors import AstadError
from ..frames.folders import Confine, anywhere
from ..frames.frame import Frame
from ..frames.layouts import Part, find_parts
from ..frames.pairing import Pairing, pairings
from ..images import Pixels, read_image
from .checks import require_same_size
from .classes import ClassSet
from .decode import decode, named_format
from .detect import detect_format, is_evident, mostly_fits
from .formats import AUTO, LabelFormat
from .restyled import restyled_format
from .stored import StoredLabels, read_stored

DETECTION_FILES = 16

T = TypeVar("T")


@dataclass(frozen=True)
class Dataset:
    root: Path
    frames: Sequence[Frame]  # Sorted by name.
    label_format: LabelFormat
    layout_name: str
    folders: Sequence[Path]  # Its image and label folders. Where `root` is one split, some lie outside it.
    orphan_images: Sequence[Path]  # Images with no label file.
    orphan_labels: Sequence[Path]
    confine: Confine = anywhere

    @property
    def classes(self) -> ClassSet:
        return self.label_format.classes

    @property
    def format_name(self) -> str:
        """Passing this to `open_dataset` gives the same dataset without detecting again."""
        return self.label_format.name

    def __len__(self) -> int:
        return len(self.frames)

    def holds(self, path: Path) -> bool:
        """Whether `path` lies in the dataset, where pictures written would be taken for frames."""
        return any(path.resolve().is_relative_to(folder.resolve()) for folder in (self.root, *self.folders))

    def read_ids(self, frame: Frame) -> Pixels:
        """The frame's class ids `[H, W]`, without the cost of its image."""
        return decode(_stored_labels(frame, self.confine), self.label_format)

    def read(self, frame: Frame) -> tuple[Pixels, Pixels]:
        """The frame's RGB `[H, W, 3]` and class ids `[H, W]`."""
        ids = self.read_ids(frame)
        self.confine(frame.image)
        rgb = read_image(frame.image)
        require_same_size(rgb.shape[:2], ids.shape, frame.image, frame.label)
        return rgb, ids


def open_dataset(root: Path, label_format: str = AUTO, confine: Confine = anywhere) -> Dataset:
    """Pair the files in `root` and settle their format. A dataset that we wrote is read as its manifest says."""
    chosen = named_format(label_format, confine)
    confine(root)
    parts = find_parts(root, confine)
    chosen = _manifest_format(parts, chosen, confine) or chosen
    options = pairings(parts, confine)
    pairing, chosen = (_fitting(options, chosen, confine), chosen) if chosen else _detected(options, root, confine)
    layout, folders = parts[0].layout.name, [folder for part in parts for folder in (part.images, part.labels)]
    return Dataset(root, pairing.frames, chosen, layout, folders, pairing.orphan_images, pairing.orphan_labels, confine)


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def _stored_labels(frame: Frame, confine: Confine) -> StoredLabels:
    if frame.label is None:
        raise AstadError(f"{frame.image} has no label file.")
    confine(frame.label)
    return read_stored(frame.label)


def _manifest_format(parts: Sequence[Part], asked_for: LabelFormat | None, confine: Confine) -> LabelFormat | None:
    first, *others = (restyled_format(part.base, asked_for, confine) for part in parts)
    if any(other != first for other in others):
        raise AstadError(f"The folders beside {parts[0].base} have different classes or origins. Name one of them.")
    return first


def _fitting(options: Iterator[Pairing], label_format: LabelFormat, confine: Confine) -> Pairing:
    """Of the encodings that a folder holds, the one that is most surely in `label_format`."""

    def certainty(pairing: Pairing) -> tuple[bool, bool]:
        files, _ = _sample(pairing, confine)
        return is_evident(files, label_format), mostly_fits(files, label_format)

    choices = list(options)
    return choices[0] if len(choices) == 1 else max(choices, key=certainty)


def _detected(options: Iterator[Pairing], root: Path, confine: Confine) -> tuple[Pairing, LabelFormat]:
    """Of the encodings that a folder holds, the first whose format is certain."""
    refusals = []
    for pairing in options:
        files, unreadable = _sample(pairing, confine)
        try:
            if files:
                return pairing, detect_format(files, root)
            refusals.append(unreadable[0])
        except AstadError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _sample(pairing: Pairing, confine: Confine) -> tuple[list[StoredLabels], list[AstadError]]:
    """A spread of label files. Damaged ones are set aside, to fail as single frames."""
    files, unreadable = [], []
    for frame in spread(pairing.frames, DETECTION_FILES):
        confine(frame.label or frame.image)
        try:
            files.append(_stored_labels(frame, confine))
        except AstadError as error:
            unreadable.append(error)
    return files, unreadable
