"""Tables in JSON or YAML: lists of names or of records, and maps between names and ids or colours."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import AstadError
from .table_rows import Row, columns_of

DATA_SUFFIXES = (".json", ".yaml", ".yml")
_TABLE_KEYS = ("labels", "classes", "categories", "names", "class_names", "id2label", "label_map", "color_map")
_SETTINGS_FILE = re.compile("config|meta|data", re.IGNORECASE)  # Whose {"cameras": 2} is no class

_Cells = dict[str, str]


def parse(path: Path, text: str) -> Any:
    import yaml

    try:
        return json.loads(text) if path.suffix.lower() == ".json" else yaml.safe_load(text)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
        raise AstadError(f"{path} is not valid {path.suffix[1:].upper()} ({cause}). Correct it.") from error


def data_rows(path: Path, text: str) -> list[Row]:
    table = whole = parse(path, text)
    if isinstance(whole, dict):
        inner = (whole[key] for key in _TABLE_KEYS if _is_table(whole.get(key)))
        table = next(inner, None if _SETTINGS_FILE.match(path.stem) else whole)
    if not table or not isinstance(table, dict | list):
        raise AstadError(f'{path} holds no table of classes. Write one such as {{"0": "road", "1": "sky"}}.')
    rows = [Row(path, number, cells, "entry") for number, cells in enumerate(_entries(table), 1)]
    if isinstance(whole, dict) and isinstance(palette := whole.get("palette"), list):  # MMSegmentation's
        for row, color in zip(rows, palette, strict=False):
            row.cells.update(value_cells(color))
    return rows


def value_cells(value: Any) -> _Cells:
    """An id or a colour, however it is spelled, without its alpha. Empty for anything else."""
    text = _spelled(value)
    if re.fullmatch(r"-?\d+(\.0)?", text):
        return {"id": text}
    if re.fullmatch(r"#[0-9a-fA-F]{6}([0-9a-fA-F]{2})?", text):
        return {"color": text[:7]}
    parts = re.split(r"[\s,;]+", text.strip("()[] "))
    is_color = len(parts) in (3, 4) and all(re.fullmatch(r"[\d.]+", part) for part in parts)
    return {"color": " ".join(parts[:3])} if is_color else {}


def _is_table(value: Any) -> bool:
    """A class may itself be called "labels", and have a colour."""
    return isinstance(value, dict | list) and not value_cells(value)


def _entries(table: dict[Any, Any] | list[Any]) -> Iterator[_Cells]:
    if isinstance(table, list):
        for index, item in enumerate(table):
            yield {"id": str(index)} | (_record(item) if isinstance(item, dict) else {"class": _text(item)})
        return
    for key, item in table.items():
        if value := value_cells(key):
            yield (_record(item) if isinstance(item, dict) else {"class": _text(item)}) | value
        else:
            yield {"class": _text(key)} | (_record(item) if isinstance(item, dict) else value_cells(item))


def _record(record: dict[Any, Any]) -> _Cells:
    cells: _Cells = {}
    for column, item in zip(columns_of(list(map(_text, record))), record.values(), strict=True):
        if column in ("id", "color"):
            cells |= value_cells(item) or {column: _spelled(item)}
        elif column:
            cells[column] = _text(item)
    return cells | ({"class": _text(record["readable"])} if "readable" in record else {})  # Mapillary's plain names


def _spelled(value: Any) -> str:
    return " ".join(_text(part) or "?" for part in value) if isinstance(value, list) else _text(value)


def _text(value: Any) -> str:
    return "" if value is None or isinstance(value, dict | list) else str(value).strip()
