"""Apply a format to a stored file, or say exactly why it does not apply."""

from collections.abc import Iterable, Sequence

from ..errors import AstadError
from ..images import Pixels
from .classes import CITYSCAPES, UNLABELLED
from .formats import FORMATS, LabelFormat, Value
from .stored import StoredLabels

HOW_TO_SET = "Set `label_format`"
SMOOTHED = "It was resized smoothly, which blends classes into others. Resize the original with nearest neighbour"


class MisfitError(AstadError):
    """A file that is not in the format. `strays` are the values that the format lacks, if that is the cause."""

    def __init__(self, message: str, strays: Sequence[Value] = ()) -> None:
        super().__init__(message)
        self.strays = strays


class NothingLabelledError(MisfitError):
    """Every value is one that the format ignores."""


def values_for(stored: StoredLabels, label_format: LabelFormat) -> Sequence[Value]:
    """The file's distinct values as ids or as colours, whichever the format speaks of."""
    meanings = label_format.meanings
    if not stored.ids and label_format.ids_in_red and all(red in meanings for red, _, _ in stored.colors):
        return [red for red, _, _ in stored.colors]
    if not stored.ids or not stored.colors:
        return stored.ids or stored.colors
    if not any(isinstance(value, int) for value in meanings):
        return stored.colors
    colors_tell = len(set(stored.colors)) == len(stored.colors) and all(color in meanings for color in stored.colors)
    return stored.colors if colors_tell else stored.ids


def classes_of(stored: StoredLabels, label_format: LabelFormat) -> list[int]:
    """The class of each of the file's distinct values."""
    label_format = label_format.for_file(stored.path)
    values = values_for(stored, label_format)
    remedy = f"{HOW_TO_SET} to the right format, or to a CSV table of your own"
    if strays := [value for value in values if value not in label_format.meanings]:
        remedy = SMOOTHED if stored.is_smoothed() else remedy
        raise MisfitError(
            f"{stored.path} holds {describe(strays)}, which {label_format.name} does not define. {remedy}.", strays
        )
    classes = [label_format.meanings[value] for value in values]
    if label_format.name in FORMATS and label_format.classes == CITYSCAPES and _palette_disagrees(stored, classes):
        raise MisfitError(f"The palette of {stored.path} shows other classes than {label_format.name} reads. {remedy}.")
    is_blank = label_format.is_found or set(values) <= {UNLABELLED, label_format.blank}  # An exporter saw nothing.
    if set(classes) == {UNLABELLED} and not is_blank:
        raise NothingLabelledError(
            f"Nothing in {stored.path} is labelled when read as {label_format.name}: it holds only {describe(values)}. "
            f"{remedy}, or remove the frame."
        )
    return classes


def decode(stored: StoredLabels, label_format: LabelFormat) -> Pixels:
    """Class ids `[H, W]`."""
    return stored.translate(classes_of(stored, label_format))


def _palette_disagrees(stored: StoredLabels, classes: Sequence[int]) -> bool:
    """Whether Cityscapes colours sit at the wrong indices. Any palette may hold one of them by chance."""
    if stored.storage != "palette":
        return False
    shown = [FORMATS["cityscapes-color"].meanings.get(color, UNLABELLED) for color in stored.colors]
    return sum(seen != read and UNLABELLED not in (seen, read) for seen, read in zip(shown, classes, strict=True)) > 1


def describe(values: Iterable[Value]) -> str:
    """For messages: "the ids 1, 2" or "the colour (255, 0, 0)"."""
    ordered = sorted(values, key=lambda value: (isinstance(value, int), value))
    kind, limit = ("id", 24) if isinstance(ordered[0], int) else ("colour", 6)
    more = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
    return f"the {kind}{'s' * (len(ordered) > 1)} {', '.join(map(str, ordered[:limit]))}{more}"
