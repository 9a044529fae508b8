"""Tables that each hold for some frames only: Isaac Sim Replicator's and Unity SOLO's, or one for each split."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import AstadError
from ..frames.folders import Confine
from .classes import UNLABELLED
from .formats import LabelFormat, Value, as_value
from .table import table_of
from .table_data import parse
from .table_rows import Row, fold

Names = dict[Value, str]
EveryLabel = Callable[[], Sequence[Path]]  # Listing them takes a while, and is seldom needed.
NO_CLASS = "unlabelled"


def _replicator_table(label: Path) -> Path:
    kind, _, number = label.stem.rpartition("segmentation_")
    return label.with_name(f"{kind}segmentation_labels_{number}.json")


def _replicator_names(content: Any, label: Path) -> Names:
    """A prim with several labels has the class "box,cargo". BACKGROUND is where there is no prim at all."""
    names = {}
    for value, semantics in content.items():
        name = semantics.get("class") or ",".join(semantics.values())
        numbers = list(map(int, re.findall(r"\d+", value)))
        names[as_value(numbers if len(numbers) > 1 else numbers[0])] = NO_CLASS if name == "BACKGROUND" else name
    return names


def _solo_table(label: Path) -> Path:
    return label.with_name(label.name.partition(".")[0] + ".frame_data.json")


def _solo_names(content: Any, label: Path) -> Names:
    annotations = (annotation for capture in content["captures"] for annotation in capture.get("annotations", ()))
    instances = (
        one for found in annotations if found.get("filename") == label.name for one in found.get("instances", ())
    )
    return {(0, 0, 0): NO_CLASS} | {as_value(list(map(int, one["pixelValue"]))): one["labelName"] for one in instances}


_EXPORTERS: dict[str, tuple[Callable[[Path], Path], Callable[[Any, Path], Names]]] = {
    "Isaac Sim Replicator": (_replicator_table, _replicator_names),
    "Unity SOLO": (_solo_table, _solo_names),
}


def exporter_format(examples: Sequence[Path], every_label: EveryLabel, confine: Confine) -> LabelFormat | None:
    """The format of an export whose frames each come with a table, which lists only the classes in that frame."""
    for exporter, (table_of_label, read_names) in _EXPORTERS.items():
        if any(table_of_label(label).is_file() for label in examples):
            tables = {label: _read(table_of_label(label), label, read_names, confine) for label in every_label()}
            return combined(f"the tables of {exporter}", tables)
    return None


def _read(table: Path, label: Path, read_names: Callable[[Any, Path], Names], confine: Confine) -> Names | None:
    """None if it is missing or damaged, as when the exporter was stopped."""
    confine(table)
    try:
        names = read_names(parse(table, table.read_text("utf-8-sig")), label)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
    return {value: str(name) for value, name in names.items()}


def names_in(table: LabelFormat) -> Names:
    return {v: NO_CLASS if index == UNLABELLED else table.classes.names[index] for v, index in table.meanings.items()}


def combined(name: str, tables: Mapping[Path, Names | None]) -> LabelFormat:
    """One format for label files that each have a table. Classes are numbered by name, whichever frames show them.

    A file with no table is read as the others are, unless they disagree among themselves.
    """
    pairs = {pair for names in tables.values() for pair in (names or {}).items()}
    if not pairs:
        raise AstadError(f"None of {name} beside {next(iter(tables))} can be read. Export the frames again.")
    class_names = sorted({class_name for _, class_name in pairs}, key=lambda text: (fold(text), text))
    source = next(iter(tables)).parent
    rows = [Row(source, n, {"id": str(n), "class": text}, "class") for n, text in enumerate(class_names, 1)]
    numbering = table_of(rows, name)
    index_of = {text: numbering.meanings[number] for number, text in enumerate(class_names, 1)}

    meanings: dict[Value, int] = {}
    disputed = {value for value, text in pairs if meanings.setdefault(value, index_of[text]) != index_of[text]}
    agreed = {value: index for value, index in meanings.items() if value not in disputed}
    exceptions = {
        label: agreed | {value: index_of[text] for value, text in names.items()}
        for label, names in tables.items()
        if names and not disputed.isdisjoint(names)
    }
    return replace(numbering, meanings=agreed, exceptions=exceptions, is_found=True)
