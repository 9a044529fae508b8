"""Signs that labels which decode without an error are wrong all the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..errors import AstadError
from ..frames.folders import Confine, anywhere
from ..frames.frame import Frame
from ..frames.listing import spread
from ..images import Pixels, read_image
from ..threads import on_every_core
from .classes import CITYSCAPES, ClassSet
from .dataset import Dataset
from .decode import read_with_format
from .detect import describe_readings, readings
from .edges import edge_fit, is_misplaced
from .formats import AUTO, FORMATS, LabelFormat
from .meaning import HOW_TO_SET, SMOOTHED, decode
from .stored import MIN_JUDGED_SIDE, StoredLabels
from .street import Heights
from .turned import labels_for

CHECKED_FRAMES = 8
HOW_TO_OVERRULE = "\nIf the labels are right as they are, set `trust_labels`."


class _Checked(NamedTuple):
    stored: StoredLabels
    ids: Pixels  # [H, W], turned as the picture is
    fit: float | None = None  # Its `edge_fit`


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
    _refuse(list(_doubts([_Checked(stored, ids)], chosen, path)))
    return ids, chosen.classes


def read_checked_frame(
    image: Path, label: Path, label_format: str = AUTO, trust_labels: bool = False
) -> tuple[Pixels, Pixels, ClassSet]:
    """A picture's RGB `[H, W, 3]`, and class ids `[H, W]` that fit it. With `trust_labels`, only their size must."""
    stored, chosen = read_with_format(label, label_format, anywhere)
    rgb = read_image(image)
    ids = labels_for(rgb, decode(stored, chosen), image, label)
    if not trust_labels:
        _refuse(list(_doubts([_Checked(stored, ids, edge_fit(rgb, ids))], chosen, label)))
    return rgb, ids, chosen.classes


def dataset_doubts(dataset: Dataset) -> list[Doubt]:
    frames = spread([frame for frame in dataset.frames if frame.label], CHECKED_FRAMES)
    checked = list(filter(None, on_every_core(partial(_checked, dataset), frames)))
    return list(_doubts(checked, dataset.label_format, dataset.root))


def _checked(dataset: Dataset, frame: Frame) -> _Checked | None:
    try:
        stored = dataset.read_stored(frame)
        rgb, ids = dataset.read(frame, stored)
        return _Checked(stored, ids, edge_fit(rgb, ids))
    except AstadError:  # It will fail as a single frame.
        return None


def _refuse(doubts: Sequence[Doubt]) -> None:
    if grave := [doubt.message for doubt in doubts if doubt.is_grave]:
        raise AstadError("\n".join(grave) + HOW_TO_OVERRULE)


def _doubts(checked: Sequence[_Checked], label_format: LabelFormat, source: Path) -> Iterator[Doubt]:
    checked = [one for one in checked if min(one.ids.shape) >= MIN_JUDGED_SIDE]
    smoothed = [one.stored.path for one in checked if one.stored.is_smoothed()]
    if 2 * len(smoothed) > len(checked):
        yield Doubt(f"{smoothed[0]} has blended values along its boundaries. {SMOOTHED}.")
    if is_misplaced([one.fit for one in checked]):
        yield Doubt(
            f"The labels in {source} do not fit their pictures: their boundaries do not lie on the pictures' edges. "
            "They may be other frames' labels, or be shifted, cropped or flipped. `astad check` draws them."
        )
    if checked and (doubt := _format_doubt(checked, label_format, source)):
        yield doubt


def _format_doubt(checked: Sequence[_Checked], label_format: LabelFormat, source: Path) -> Doubt | None:
    """Only classes that are called road and sky, or a format made for streets, are held to what a street is like."""
    reading = Heights(label_format.classes, (one.ids for one in checked))
    unlabelled = reading.share("unlabelled")
    if reading.is_street() and unlabelled <= 0.5:
        return None
    for_streets = label_format.name in FORMATS and label_format.classes == CITYSCAPES
    others = readings([one.stored for one in checked]) if for_streets and not reading.is_street() else {}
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
