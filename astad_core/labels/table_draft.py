"""Tables written out for a user to complete."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..files import atomic_path
from .formats import LabelFormat, Value
from .frame_tables import names_in
from .stored import StoredLabels
from .street import height_word


def write_draft(path: Path, label_format: LabelFormat, strays: Iterable[Value]) -> None:
    """Write `label_format` as a table, with an empty row for each value that it lacks."""
    unknown = dict.fromkeys(strays, "")
    by_id = all(isinstance(value, int) for value in unknown)
    rows = {value: [name] for value, name in (names_in(label_format) | unknown).items()}
    _write(path, ["class"], {value: cells for value, cells in rows.items() if isinstance(value, int) == by_id})


def write_blank_draft(path: Path, files: Iterable[StoredLabels]) -> None:
    """Write an empty row for each value in `files`, with how much of the frames it covers and where."""
    pixels, depths = Counter[Value](), Counter[Value]()
    for stored in files:
        middles = (np.cumsum(stored.run_lengths) - stored.run_lengths / 2) / stored.run_lengths.sum()
        sums = np.bincount(stored.run_values, middles * stored.run_lengths)
        values: Sequence[Value] = stored.ids or stored.colors
        pixels.update(dict(zip(values, stored.counts, strict=True)))
        depths.update(dict(zip(values, sums.tolist(), strict=True)))
    by_id = all(isinstance(value, int) for value in pixels)
    rows = {}
    for value, count in pixels.items():
        shown = (value,) * 3 if isinstance(value, int) and not by_id else value
        rows[shown] = ["", f"{count / pixels.total():.2%}", height_word(depths[value] / count)]
    _write(path, ["class", "share", "height in the frame"], rows)


def _write(path: Path, headings: list[str], rows: dict[Value, list[str]]) -> None:
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id" if all(isinstance(value, int) for value in rows) else "color", *headings])
        for value, cells in sorted(rows.items()):
            writer.writerow([value if isinstance(value, int) else " ".join(map(str, value)), *cells])
