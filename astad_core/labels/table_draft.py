"""A built-in format written out as a table, for a user whose labels add to it."""

import csv
from collections.abc import Iterable
from pathlib import Path

from ..files import atomic_path
from .classes import UNLABELLED
from .formats import LabelFormat, Value


def write_draft(path: Path, label_format: LabelFormat, strays: Iterable[Value]) -> None:
    """Write `label_format` as a table, with a row for the user to complete for each value that it lacks."""
    unknown = dict.fromkeys(strays, "")
    by_id = all(isinstance(value, int) for value in unknown)
    names = dict(enumerate(label_format.classes.names)) | {UNLABELLED: "unlabelled"}
    rows = {value: names[index] for value, index in label_format.meanings.items()} | unknown
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id" if by_id else "color", "class"])
        for value, name in sorted(item for item in rows.items() if isinstance(item[0], int) == by_id):
            writer.writerow([value if isinstance(value, int) else " ".join(map(str, value)), name])
