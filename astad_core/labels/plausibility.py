"""Signs that labels which decode without an error are wrong all the same."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..errors import AstadError
from ..frames.folders import Confine, anywhere
from ..frames.frame import Frame
from ..frames.listing import spread
from ..images import Pixels, read_image
from .classes import CITYSCAPES, ClassSet
from .dataset import Dataset
from .decode import read_with_format
from .detect import describe_readings, heights, readings
from .edges import edge_fit, is_misplaced
from .formats import AUTO, FORMATS, LabelFormat
from .meaning import HOW_TO_SET, SMOOTHED, decode
from .stored import MIN_JUDGED_SIDE, StoredLabels
from .turned import labels_for

CHECKED_FRAMES = 8

_Checked = tuple[StoredLabels, float | None]  # A label file, and its `edge_fit`


@dataclass(frozen=True)
class Doubt:
    message: str
    is_grave: bool = True  # Otherwise the labels may be meant that way, and only `astad check` mentions it.


def require_plausible(dataset: Dataset) -> None:
    """Refuse a dataset whose labels are surely being misread. It costs the reading of a few frames."""
    _refuse(dataset_doubts(dataset))


def read_checked_labels(path: Path, label_format: str = AUTO, confine: Confine = anywhere) -> tuple[Pixels, ClassSet]:
    """As `read_labels`, but refuse labels that are surely being misread."""
    stored, chosen = read_with_format(path, label_format, confine)
    ids = decode(stored, chosen)
    _refuse(list(_doubts([(stored, None)], chosen, path)))
    return ids, chosen.classes


def read_checked_frame(image: Path, label: Path, label_format: str = AUTO) -> tuple[Pixels, Pixels, ClassSet]:
    """A picture's RGB `[H, W, 3]`, and class ids `[H, W]` that fit it."""
    ids, classes = read_checked_labels(label, label_format)
    rgb = read_image(image)
    ids = labels_for(rgb, ids, image, label)
    if is_misplaced([edge_fit(rgb, ids)]):
        raise AstadError(
            f"The boundaries in {label} do not lie on the edges in {image}. Use this picture's own labels."
        )
    return rgb, ids, classes


def dataset_doubts(dataset: Dataset) -> list[Doubt]:
    frames = spread([frame for frame in dataset.frames if frame.label], CHECKED_FRAMES)
    with ThreadPoolExecutor() as pool:
        checked = list(filter(None, pool.map(partial(_checked, dataset), frames)))
    return list(_doubts(checked, dataset.label_format, dataset.root))


def _checked(dataset: Dataset, frame: Frame) -> _Checked | None:
    try:
        stored = dataset.read_stored(frame)
        return stored, edge_fit(*dataset.read(frame, stored))
    except AstadError:  # It will fail as a single frame.
        return None


def _refuse(doubts: Sequence[Doubt]) -> None:
    if grave := [doubt.message for doubt in doubts if doubt.is_grave]:
        raise AstadError("\n".join(grave))


def _doubts(checked: Sequence[_Checked], label_format: LabelFormat, source: Path) -> Iterator[Doubt]:
    files = [stored for stored, _ in checked if min(stored.shape) >= MIN_JUDGED_SIDE]
    smoothed = [stored.path for stored in files if stored.is_smoothed()]
    if 2 * len(smoothed) > len(files):
        yield Doubt(f"{smoothed[0]} has blended values along its boundaries. {SMOOTHED}.")
    if is_misplaced([fit for _, fit in checked]):
        yield Doubt(
            f"The labels in {source} do not fit their pictures: their boundaries do not lie on the pictures' edges. "
            "They may be other frames' labels, or be shifted, cropped or flipped. `astad check` draws them."
        )
    if files and (doubt := _format_doubt(files, label_format, source)):
        yield doubt


def _format_doubt(files: Sequence[StoredLabels], label_format: LabelFormat, source: Path) -> Doubt | None:
    """Only classes that are called road and sky, or a format made for streets, are held to what a street is like."""
    reading = heights(files, label_format)
    unlabelled = reading.share("unlabelled")
    if reading.is_street() and unlabelled <= 0.5:
        return None
    for_streets = label_format.name in FORMATS and label_format.classes == CITYSCAPES
    others = readings(files) if for_streets and not reading.is_street() else {}
    better = [name for name, other in others.items() if other.is_street()]
    signs = []
    if reading.sky_is_under_road():
        signs.append("the sky lies under the road")
    elif for_streets and reading.road_is_overhead():
        signs.append("the road lies overhead")
    is_grave = bool(signs or better)
    if unlabelled > 0.5 and not label_format.is_found:
        signs.append(f"most pixels ({unlabelled:.0%}) are unlabelled")
    if better and reading.share("road") < 0.01:
        signs.append("there is no road")
    if not signs and not better:
        return None
    remedy = f"{HOW_TO_SET} to {' or '.join(better)}, in which they do" if better else "Check the format or the table"
    return Doubt(
        f"Read as {label_format.name}, the labels in {source} do not look {'like a street' if better else 'right'}"
        f"{': ' * bool(signs)}{', and '.join(signs)}. {remedy}.{describe_readings(others)}",
        is_grave,
    )
