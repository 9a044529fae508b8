"""A folder of pictures and labels, opened as frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import AstadError
from ..frames.encodings import Encoding, Standing
from ..frames.folders import Confine, anywhere
from ..frames.frame import Frame
from ..frames.inventory import Inventory, take_inventory
from ..frames.pairing import Findings, find_frames
from ..images import Pixels, read_image
from ..images.turning import UPRIGHT, read_orientation
from .classes import CITYSCAPES, ClassSet
from .decode import named_format
from .formats import AUTO, LabelFormat
from .meaning import decode
from .settling import UnsettledError, settle
from .stored import StoredLabels, read_stored
from .turned import labels_for

NO_LABELS = LabelFormat("no labels", CITYSCAPES, {}, is_found=True)


class UnknownFormatError(AstadError):
    """The files pair up, as `inventory` tells, but the labels do not reveal their format."""

    inventory: Inventory


@dataclass(frozen=True)
class Dataset:
    root: Path
    frames: Sequence[Frame]  # Sorted by name.
    label_format: LabelFormat
    folders: Sequence[Path]  # Those that hold its frames. Where `root` is one split, some lie outside it.
    orphan_images: Sequence[Path]  # Pictures that lack their label file.
    orphan_labels: Sequence[Path]
    files: Sequence[str] = field(repr=False)  # All below `root` that are not hidden, as sorted relative POSIX paths
    summary: Sequence[str]  # Lines that say what was taken for what, and count every file
    confine: Confine = anywhere
    patterns: tuple[str, str] = ("", "")  # The `pictures` and `labels` that it was opened with

    @property
    def classes(self) -> ClassSet:
        return self.label_format.classes

    @property
    def labelled(self) -> bool:
        """Whether it has label maps. Opened with `labels_optional`, single frames may lack one all the same."""
        return self.label_format != NO_LABELS

    @property
    def format_name(self) -> str:
        """Passing this to `open_dataset` gives the same dataset."""
        return AUTO if self.label_format.is_found else self.label_format.name

    def __len__(self) -> int:
        return len(self.frames)

    def without_unlabelled(self) -> "Dataset":
        return replace(self, frames=[frame for frame in self.frames if frame.label])

    def holds(self, path: Path) -> bool:
        """Whether `path` lies in the dataset, where pictures written would be taken for frames."""
        return any(path.resolve().is_relative_to(folder.resolve()) for folder in (self.root, *self.folders))

    def read_picture(self, frame: Frame) -> Pixels:
        """The frame's RGB `[H, W, 3]`."""
        self.confine(frame.image)
        return read_image(frame.image)

    def read_stored(self, frame: Frame) -> StoredLabels:
        if frame.label is None:
            raise AstadError(f"{frame.image} has no label file.")
        self.confine(frame.label)
        return read_stored(frame.label)

    def read_ids(self, frame: Frame) -> Pixels:
        """The frame's class ids `[H, W]`, without the cost of its picture unless that has to be turned."""
        return self.read(frame)[1] if self._is_turned(frame) else decode(self.read_stored(frame), self.label_format)

    def read(self, frame: Frame, stored: StoredLabels | None = None) -> tuple[Pixels, Pixels]:
        """The frame's RGB `[H, W, 3]` and class ids `[H, W]`. `stored` are its labels, if they are at hand."""
        stored = stored or self.read_stored(frame)
        ids, rgb = decode(stored, self.label_format), self.read_picture(frame)
        return rgb, labels_for(rgb, ids, frame.image, stored.path)

    def _is_turned(self, frame: Frame) -> bool:
        try:
            self.confine(frame.image)
            return read_orientation(frame.image) != UPRIGHT
        except AstadError:  # Its labels can still be counted.
            return False


def open_dataset(
    root: Path,
    label_format: str = AUTO,
    confine: Confine = anywhere,
    *,
    pictures: str = "",
    labels: str = "",
    labels_optional: bool = False,
) -> Dataset:
    """Pair the files in `root` and settle their format. A dataset that we wrote is read as its manifest says.

    `pictures` and `labels` are patterns such as "rgb/*.jpg", for when the files leave a doubt. With `labels_optional`,
    every camera picture is a frame, and those without a label map have the `label` None.
    """
    asked_for = named_format(label_format, confine)
    findings = find_frames(root, confine, pictures, labels)
    may_lack_labels = labels_optional and not labels.strip()
    encoding, chosen = _settled(findings, asked_for, may_lack_labels, confine)
    found = take_inventory(findings, encoding, labels_optional, confine)
    inside = findings.listing.inside
    files = [file.relative[len(inside) :] for file in findings.listing.files if file.relative.startswith(inside)]
    summary = [*found.summary, f"Format: {chosen.name}"]
    orphans = found.orphan_images, found.orphan_labels
    return Dataset(root, found.frames, chosen, found.folders, *orphans, files, summary, confine, (pictures, labels))


def _settled(
    findings: Findings, asked_for: LabelFormat | None, may_lack_labels: bool, confine: Confine
) -> tuple[Encoding | None, LabelFormat]:
    if not findings.encodings:
        if may_lack_labels:
            return None, NO_LABELS
        raise findings.no_labels()
    try:
        return settle(findings, asked_for, confine)
    except UnsettledError as unsettled:
        if may_lack_labels and findings.encodings[0].standing == Standing.INSTANCES:
            return None, NO_LABELS
        error = UnknownFormatError(str(unsettled))
        error.inventory = take_inventory(findings, findings.encodings[0], False, confine)
        raise error from None
