"""A label format from a table of ids or colours and their classes."""

import colorsys
import difflib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import AstadError
from .classes import CITYSCAPES, UNLABELLED, ClassSet
from .formats import Color, LabelFormat, Value
from .table_data import DATA_SUFFIXES, data_rows
from .table_lists import listed_rows
from .table_rows import Row, fold, headed_rows, read_text

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".names", *DATA_SUFFIXES)

_TRAIN_IDS = {fold(name): index for index, name in enumerate(CITYSCAPES.names)}
_IGNORE_WORDS = ("unlabelled", "unlabeled", "ignore", "ignored", "void")
_YES, _NO = ("yes", "y", "true", "1", "x", "thing"), ("no", "n", "false", "0", "stuff")


@dataclass(frozen=True)
class _Entry:
    row: Row
    id: int | None
    color: Color | None
    target: int | str  # A trainId, UNLABELLED, or a class name.


def read_table(path: Path) -> LabelFormat:
    text = read_text(path)
    if path.suffix.lower() in DATA_SUFFIXES:
        return table_of(data_rows(path, text), str(path))
    if rows := headed_rows(path, text):
        return table_of(rows, str(path), typed=True)
    return table_of(listed_rows(path, text), str(path))


def table_of(rows: Sequence[Row], name: str, typed: bool = False) -> LabelFormat:
    """A table that names only Cityscapes classes gives trainIds. Any other defines its own classes.

    One that was `typed` by hand is checked for slips.
    """
    entries = [_Entry(row, _id(row), _color(row), _target(row)) for row in rows]
    entries.sort(key=lambda entry: entry.id or 0)  # Sorting the sheet must not renumber the classes.
    _check_names_match_train_ids(entries)
    named = [entry for entry in entries if isinstance(entry.target, str)]
    own = any(fold(str(entry.target)) not in _TRAIN_IDS for entry in named)
    classes = _own_classes(entries, typed) if own else CITYSCAPES
    index_of = {fold(name): index for index, name in enumerate(classes.names)}

    meanings: dict[Value, int] = {}
    shared_colors = set()
    for entry in entries:
        index = index_of[fold(entry.target)] if isinstance(entry.target, str) else entry.target
        if entry.id is None and entry.color is None:
            raise entry.row.error("has neither an id nor a colour. Add one, or remove the row")
        for value in (entry.id, entry.color):
            if value is not None and meanings.setdefault(value, index) != index:
                if value is entry.id or entry.id is None:
                    raise entry.row.error(f"gives {value} a second class. Keep one row for it")
                shared_colors.add(value)  # Beside ids, a colour may be just for display.
    if set(meanings.values()) == {UNLABELLED}:
        raise AstadError(f"{name} leaves everything unlabelled. Give some row a class.")
    return LabelFormat(name, classes, {v: index for v, index in meanings.items() if v not in shared_colors})


def _whole_number(text: str) -> int | None:
    """Spreadsheets write 7 as 7.0 or 7,00. Three zeros could be thousands."""
    match = re.fullmatch(r"([+-]?\d{1,9})([.,]0{1,2})?", text)
    return int(match[1]) if match else None


def _id(row: Row) -> int | None:
    if not (text := row.cells.get("id")):
        return None
    if (number := _whole_number(text)) is None:
        raise row.error(f"has the id {text!r}. Write a whole number, with no separators")
    return number


def _color(row: Row) -> Color | None:
    channels = [row.cells.get(channel, "") for channel in "rgb"]
    if not (text := row.cells.get("color") or " ".join(channels).strip()):
        return None
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        text = " ".join(map(str, bytes.fromhex(text[1:])))
    parts = re.split(r"[\s,;]+", text.strip("()[] ")) if row.cells.get("color") else channels
    numbers = [number for number in map(_whole_number, parts) if number is not None and 0 <= number <= 255]
    if not len(parts) == len(numbers) == 3:
        raise row.error(f"has the colour {text!r}. Write #804080 or 128 64 128")
    return numbers[0], numbers[1], numbers[2]


def _target(row: Row) -> int | str:
    text = row.cells.get("trainid", row.class_name)
    if not text:
        raise row.error("has no class. Name one, or write unlabelled")
    number = _whole_number(text)
    if fold(text) in _IGNORE_WORDS or number in (-1, UNLABELLED):
        return UNLABELLED
    if number is None and "trainid" not in row.cells:
        name = unicodedata.normalize("NFC", " ".join(text.split())).strip("_")
        if name.startswith("#") or not name.isprintable() or not any(map(str.isalpha, name)):  # "#N/A", "-", "1.5"
            raise row.error(f"has {text!r} for a class. Write a name or a Cityscapes trainId")
        return name
    if number is None or not 0 <= number < len(CITYSCAPES):
        raise row.error(f"has {text!r} where a Cityscapes trainId belongs. Write 0 to 18, or 255, or name the classes")
    return number


def _check_names_match_train_ids(entries: Sequence[_Entry]) -> None:
    """A trainId column beside names may number the user's own classes, which must not be read as road, sidewalk..."""
    named = [e for e in entries if "trainid" in e.row.cells and e.row.class_name and e.target != UNLABELLED]
    agreeing = {entry.target for entry in named if _TRAIN_IDS.get(fold(entry.row.class_name)) == entry.target}
    others = [entry for entry in named if entry.target not in agreeing]
    if len({entry.target for entry in others}) > len(agreeing):
        row, name = others[0].row, CITYSCAPES.names[int(others[0].target)]
        raise row.error(
            f"gives {row.class_name!r} the trainId of Cityscapes' {name}. Remove the trainId column to use your own "
            "classes, or the names to use those of Cityscapes"
        )


def _own_classes(entries: Sequence[_Entry], typed: bool) -> ClassSet:
    members: dict[str, list[_Entry]] = {}
    for entry in entries:
        if isinstance(entry.target, str):
            members.setdefault(fold(entry.target), []).append(entry)
        elif entry.target != UNLABELLED:
            raise entry.row.error("gives a trainId, while other rows name your own classes. Name this class too")
    if len(members) > UNLABELLED:
        raise entries[-1].row.error(f"makes {len(members)} classes. Merge some: the limit is {UNLABELLED}")
    if typed:
        _check_spelling(members)

    names, colors, things = [], [], set()
    for index, (key, rows) in enumerate(members.items()):
        train_id = _TRAIN_IDS.get(key)
        names.append(str(rows[0].target) if train_id is None else CITYSCAPES.names[train_id])
        usual_color = _distinct_color(index) if train_id is None else CITYSCAPES.colors[train_id]
        colors.append(next((entry.color for entry in rows if entry.color), usual_color))
        answers = [_is_thing(entry.row) for entry in rows if entry.row.cells.get("thing")]
        if any(answers) if answers else train_id in CITYSCAPES.things:
            things.add(index)
    return ClassSet(tuple(names), tuple(colors), frozenset(things))


def _check_spelling(members: dict[str, list[_Entry]]) -> None:
    """A slip in a table of Cityscapes names would otherwise renumber every class."""
    unknown = [key for key in members if key not in _TRAIN_IDS]
    guesses = [difflib.get_close_matches(key, _TRAIN_IDS, n=1, cutoff=0.8) for key in unknown]
    if all(guesses) and len(unknown) < len(members):
        entry, meant = members[unknown[0]][0], CITYSCAPES.names[_TRAIN_IDS[guesses[0][0]]]
        raise entry.row.error(f"has the class {entry.target!r}. Write {meant!r}, or a name less like it")


def _is_thing(row: Row) -> bool:
    answer = row.cells["thing"].lower()
    if answer not in _YES + _NO:
        raise row.error(f"has {row.cells['thing']!r} under thing. Write yes or no")
    return answer in _YES


def _distinct_color(index: int) -> Color:
    """Steps of the golden ratio keep neighbouring hues far apart, however many there are."""
    red, green, blue = colorsys.hsv_to_rgb(index * 0.618 % 1, 0.75, 255 - 50 * (index % 3))
    return round(red), round(green), round(blue)
