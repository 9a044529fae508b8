"""Name the format of some label files where they settle it, and refuse to guess where they do not."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..errors import AstadError
from .classes import CITYSCAPES
from .formats import FORMATS, Clue, LabelFormat, Value, as_value
from .meaning import HOW_TO_SET, MisfitError, NothingLabelledError, classes_of, describe, values_for
from .stored import StoredLabels

_CANDIDATES = [label_format for name, label_format in FORMATS.items() if name == label_format.name]


def detect_format(files: Sequence[StoredLabels], source: Path) -> LabelFormat:
    """The format of `files`, which stand for the file or dataset `source`."""
    possible = []
    for candidate in _CANDIDATES:
        fitting, misfits = sort_by_fit(files, candidate)
        for clue in candidate.clues:
            # Names and palettes outweigh a few bad frames. Values alone are evidence only if all of them fit.
            tolerated = len(fitting) - 1 if clue.path or clue.palette else 0
            if fitting and len(misfits) <= tolerated and _holds(clue, fitting, candidate):
                return candidate
        if fitting and not misfits:
            possible.append(candidate.name)
    raise AstadError(_refusal(files, source, possible))


def sort_by_fit(
    files: Sequence[StoredLabels], label_format: LabelFormat
) -> tuple[list[StoredLabels], list[MisfitError]]:
    """The files that speak for a format, and the objections of those that speak against it."""
    fitting, misfits = [], []
    for stored in files:
        try:
            classes_of(stored, label_format)
            fitting.append(stored)
        except NothingLabelledError:
            continue
        except MisfitError as misfit:
            misfits.append(misfit)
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
    )


def _refusal(files: Sequence[StoredLabels], source: Path, possible: list[str]) -> str:
    if possible:
        values = sorted(_pixel_counts(files, FORMATS[possible[0]]), key=lambda value: (isinstance(value, int), value))
        return (
            f"The labels in {source} do not reveal their format. They hold {describe(values)}, which could be "
            f"{', '.join(possible)} or your own. {HOW_TO_SET} to the right one, or to a CSV table of your own."
        )
    if not any(value for stored in files for value in stored.ids or [1]):
        return (
            f"The labels in {source} hold nothing but 0, as 16-bit files do once saved with 8 bits. Use the original "
            f"files. If 0 really is their one class: {HOW_TO_SET}."
        )
    strays = {}
    for candidate in _CANDIDATES:
        counts = _pixel_counts(files, candidate)
        strays[candidate.name] = {value: count for value, count in counts.items() if value not in candidate.meanings}
    nearest = min(strays, key=lambda name: (not strays[name], len(strays[name]), sum(strays[name].values())))
    return (
        f"The labels in {source} fit no known format. The nearest is {nearest}, which lacks "
        f"{describe(list(strays[nearest]))}. {HOW_TO_SET} to a CSV table of your own; "
        f"`astad check DATASET --label-format {nearest}` drafts one."
    )
