"""Tables with no header: a list of names, CVAT's `name:r,g,b::`, and lines such as `3 road` or `128 64 128 road`."""

import re
from pathlib import Path

from ..errors import AstadError
from ..frames.folders import split_suffix
from ..images import IMAGE_SUFFIXES
from .table_rows import Row, columns_of

MAX_LINE = 200
_NUMBERS = r"\d+(?:[\s,;:]+\d+){0,3}"
_LINE = re.compile(
    rf"(?:(?P<before>{_NUMBERS})[\s,;:=]+)?(?P<name>[^\W\d][^:\t]*?)(?:[\s,;:=]+(?P<after>{_NUMBERS}))?(?::[^:]*:[^:]*)?"
)
_HOW_TO_WRITE = "Write every line in one form, or start the table with the line `id,class` or `color,class`"


def listed_rows(path: Path, text: str) -> list[Row]:
    """Every line must have the same form. The names of a plain list are numbered from 0."""
    numbered = ((number, line.replace('"', "").strip(",; \t\xa0")) for number, line in enumerate(text.splitlines(), 1))
    lines = {number: line for number, line in numbered if line and line[0] != "#" and line != "__ignore__"}
    if lines and columns_of([lines[min(lines)]]) in (["class"], ["name"]):  # The heading of a single column
        del lines[min(lines)]
    if not lines:
        raise AstadError(f"{path} has no rows. Add one for each id or colour.")
    if all(_is_plain_name(line) for line in lines.values()) and not all(map(_numbers, lines.values())):
        return [Row(path, number, {"id": str(index), "class": lines[number]}) for index, number in enumerate(lines)]
    rows = [Row(path, number, _cells(line)) for number, line in lines.items()]
    for row in rows:
        if not row.cells or row.cells.keys() != rows[0].cells.keys():
            raise row.error(f"has {lines[row.line][:40]!r}, and the table has no header. {_HOW_TO_WRITE}")
    return rows


def _is_plain_name(line: str) -> bool:
    """A list of files is no list of classes."""
    return bool(re.fullmatch(r"[^\W\d][^:;,\t]*", line)) and split_suffix(line)[1] not in IMAGE_SUFFIXES


def _match(line: str) -> re.Match[str] | None:
    return _LINE.fullmatch(line) if len(line) <= MAX_LINE else None


def _numbers(line: str) -> list[str]:
    return re.findall(r"\d+", f"{match['before'] or ''} {match['after'] or ''}") if (match := _match(line)) else []


def _cells(line: str) -> dict[str, str]:
    """A name with an id, a colour, or an id and then a colour. Empty for any other line."""
    match, numbers = _match(line), _numbers(line)
    if not match or len(numbers) not in (1, 3, 4):
        return {}
    cells = {"class": match["name"]}
    if len(numbers) != 3:
        cells["id"] = numbers[0]
    if len(numbers) >= 3:
        cells["color"] = " ".join(numbers[-3:])
    return cells
