"""The rows of a label table, as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import AstadError

MAX_TABLE_BYTES = 1_000_000

_HEADINGS = {
    "id": ("id", "labelid", "value", "tag"),
    "color": ("color", "colour", "rgb"),
    "r": ("r", "red"),
    "g": ("g", "green"),
    "b": ("b", "blue"),
    "class": ("class", "classname"),
    "name": ("name", "label"),
    "trainid": ("trainid",),
    "thing": ("thing", "isthing"),
}
# Exporters' own words count only where the usual ones are absent: Cityscapes' table has a category beside each name.
_OTHER_HEADINGS = {
    "id": ("pixelvalue", "classid", "categoryid", "segmentationid", "idx", "index"),
    "color": ("colorrgb", "rgbvalues", "hex"),
    "name": ("labelname", "classnames", "title", "objectname", "category"),
    "thing": ("instances",),
}
_COMMENT = re.compile(r"#(?![0-9a-fA-F]{3}|N/A$|[A-Z/0]+[!?]$)")  # Not a colour, nor a spreadsheet's error
_COLUMNS = {heading: column for column, headings in _HEADINGS.items() for heading in headings}


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]  # By column, for each column that the table has.
    unit: str = "line"  # What `line` counts

    @property
    def class_name(self) -> str:
        """Beside a class column, a name column only describes the stored value."""
        return self.cells.get("class", self.cells.get("name", ""))

    def error(self, problem: str) -> AstadError:
        return AstadError(f"{self.path}, {self.unit} {self.line}, {problem}.")


def fold(text: str) -> str:
    """Make "Traffic_Light" and "traffic light" the same."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", text).casefold())


def columns_of(headings: Sequence[str]) -> list[str | None]:
    """What each heading stands for, if anything."""
    folded = list(map(fold, headings))
    columns = [_COLUMNS.get(heading) for heading in folded]
    for column, others in _OTHER_HEADINGS.items():
        if column not in columns and (other := next((other for other in others if other in folded), None)):
            columns[folded.index(other)] = column
    return columns


def headed_rows(path: Path, text: str) -> list[Row] | None:
    """The rows below the header, which is the first line that names both a value column and a class column."""
    for delimiter in ",;\t ":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise AstadError(f"{path}, line {reader.line_num}, is not CSV ({error}). Check its quotes.") from error
        for position, (_, cells) in enumerate(lines):
            columns = set(columns_of(cells))
            is_prose = delimiter == " " and (position or cells[:1] == ["#"] or len(cells) > 2 * len(columns))
            if not is_prose and columns & {"id", "color", "r"} and columns & {"class", "name", "trainid"}:
                return _rows(path, lines[position], lines[position + 1 :])
    return None


def read_text(path: Path) -> str:
    if not path.is_file():
        raise AstadError(f"The label table {path} does not exist.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise AstadError(f"{path} is larger than the limit of 1 MB for a label table. Keep one row for each value.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise AstadError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None


def _rows(path: Path, header: tuple[int, list[str]], lines: list[tuple[int, list[str]]]) -> list[Row]:
    header_line, headings = header
    columns = columns_of(headings)
    if repeated := [column for column in columns if column and columns.count(column) > 1]:
        raise Row(path, header_line, {}).error(f"has two {repeated[0]} columns. Keep one")
    rows = []
    for line, cells in lines:
        if not any(cells) or cells == headings or _COMMENT.match(cells[0]):
            continue
        padded = cells + [""] * len(columns)
        row = Row(path, line, {column: cell for column, cell in zip(columns, padded, strict=False) if column})
        if any(cells[len(columns) :]):
            raise row.error("has more cells than the header. Put quotes around any cell with a comma in it")
        if any("\n" in cell for cell in row.cells.values()):
            raise row.error("ends a cell that runs over several lines. Check the quotes above it")
        rows.append(row)
    if not rows:
        raise AstadError(f"{path} has no rows. Add one for each id or colour.")
    return rows
