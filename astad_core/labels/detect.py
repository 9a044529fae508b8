"""Name the format of some label files where they settle it, and refuse to guess where they do not."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from .classes import CITYSCAPES
from .formats import FORMATS, Clue, LabelFormat, Value, as_value
from .meaning import HOW_TO_SET, SMOOTHED, MisfitError, NothingLabelledError, classes_of, decode, describe, values_for
from .stored import StoredLabels
from .street import Heights

DETECTION_FILES = 16

_CANDIDATES = [label_format for name, label_format in FORMATS.items() if name == label_format.name]


def evident_format(files: Sequence[StoredLabels]) -> LabelFormat | None:
    """Makers' own names and palettes go before the look of a street, which related formats share."""
    by_marks = (replace(one, clues=[clue for clue in one.clues if not clue.street]) for one in _CANDIDATES)
    found = next((one for one in chain(by_marks, _CANDIDATES) if is_evident(files, one)), None)
    return found and FORMATS[found.name]


def readings(files: Sequence[StoredLabels]) -> dict[str, Heights]:
    """What each built-in format that fits all of `files` makes of them. VOC's files always have a palette."""
    candidates = [one for one in _CANDIDATES if one.classes == CITYSCAPES or files[0].palette]
    fits = {candidate.name: _sort_by_fit(files, candidate) for candidate in candidates}
    return {
        name: heights(fitting, FORMATS[name]) for name, (fitting, misfits) in fits.items() if fitting and not misfits
    }


def heights(files: Sequence[StoredLabels], label_format: LabelFormat) -> Heights:
    return Heights(label_format.classes, (decode(stored, label_format) for stored in files))


def describe_readings(found: Mapping[str, Heights]) -> str:
    return "".join(f"\n  {name}: {reading}" for name, reading in found.items())


def is_evident(files: Sequence[StoredLabels], label_format: LabelFormat) -> bool:
    """Names and palettes outweigh a few bad frames. Values alone are evidence only if all of them fit."""
    fitting, misfits = _sort_by_fit(files, label_format)
    clues = [clue for clue in label_format.clues if not misfits or clue.path or clue.palette]
    return len(fitting) > misfits and any(_holds(clue, fitting, label_format) for clue in clues)


def mostly_fits(files: Sequence[StoredLabels], label_format: LabelFormat) -> bool:
    fitting, misfits = _sort_by_fit(files, label_format)
    return len(fitting) > misfits


def _sort_by_fit(files: Sequence[StoredLabels], label_format: LabelFormat) -> tuple[list[StoredLabels], int]:
    """The files that speak for a format, and how many speak against it. Those with nothing labelled do neither."""
    fitting, misfits = [], 0
    for stored in files:
        try:
            classes_of(stored, label_format)
            fitting.append(stored)
        except NothingLabelledError:
            continue
        except MisfitError:
            misfits += 1
    return fitting, misfits


def _pixel_counts(files: Sequence[StoredLabels], label_format: LabelFormat) -> Counter[Value]:
    counts: Counter[Value] = Counter()
    for stored in files:
        for value, count in zip(values_for(stored, label_format), stored.counts, strict=True):
            counts[value] += count
    return counts


def _holds(clue: Clue, files: Sequence[StoredLabels], label_format: LabelFormat) -> bool:
    paths = [stored.path.absolute().as_posix().lower() for stored in files]
    palette = {int(index): CITYSCAPES.colors[CITYSCAPES.names.index(name)] for index, name in clue.palette.items()}
    counts = _pixel_counts(files, label_format)
    return (
        all(re.search(clue.path, path) for path in paths)
        and not (clue.not_path and any(re.search(clue.not_path, path) for path in paths))
        and all(stored.palette and stored.palette[i] == color for stored in files for i, color in palette.items())
        and (not clue.storage or any(stored.storage in clue.storage for stored in files))
        and (not clue.any_of or any(as_value(value) in counts for value in clue.any_of))
        and sum(counts[value] for value in clue.minor) <= clue.minor_share * counts.total()
        and (not clue.street or heights(files, label_format).is_street())
    )


def refusal(files: Sequence[StoredLabels], source: Path) -> str:
    """Why `files`, which stand for the file or dataset `source`, have no evident format."""
    found = {value for stored in files for value in stored.ids or stored.colors}
    if found == {0}:
        return (
            f"The labels in {source} hold nothing but 0, as 16-bit files do once saved with 8 bits. Use the original "
            f"files. If 0 really is their one class: {HOW_TO_SET}."
        )
    if 2 * sum(stored.is_smoothed() for stored in files) > len(files):
        return f"The labels in {source} do not reveal their format. Look at {files[0].path}. {SMOOTHED}."
    if len(found) == 2 and found <= {0, 1, 255, (0, 0, 0), (255, 255, 255)}:
        return (
            f"The labels in {source} are masks: they hold only {describe(found)}, and do not say what is marked. "
            f"{HOW_TO_SET} to a CSV table that names both."
        )
    if possible := readings(files):
        return (
            f"The labels in {source} do not reveal their format. They hold {describe(found)}, which could be "
            f"{', '.join(possible)} or your own. {HOW_TO_SET} to the right one, or to a CSV table of your own. "
            f"This is what each makes of them:{describe_readings(possible)}"
        )
    strays = {c.name: _pixel_counts(files, c).keys() - c.meanings.keys() for c in _CANDIDATES}
    if not (near := [name for name in strays if 0 < len(strays[name]) < len(found) / 2]):
        return (
            f"The labels in {source} hold {describe(found)}, and fit no known format. {HOW_TO_SET} to a CSV table "
            "of your own."
        )
    nearest = min(near, key=lambda name: len(strays[name]))
    return (
        f"The labels in {source} fit no known format. The nearest is {nearest}, which lacks "
        f"{describe(strays[nearest])}. {HOW_TO_SET} to a CSV table of your own. If they are {nearest} with "
        f"additions, `astad check DATASET --label-format {nearest}` drafts one."
    )
