"""Tables with no header: a list of names, CVAT's `name:r,g,b::`, and lines such as `3 road` or `128 64 128 road`."""

import re
from pathlib import Path

from ..frames.folders import split_suffix
from ..images import IMAGE_SUFFIXES
from .table_rows import Row

_NUMBERS = r"\d+(?:[\s,;:]+\d+){0,3}"
_NAME = r"[^\W\d][^:;,\t]*?"
_LINE = re.compile(rf"(?:({_NUMBERS})[\s,;:=]+)?({_NAME})(?:[\s,;:=]+({_NUMBERS}))?[\s,;]*(?::[^:]*:[^:]*)?")
_MAX_LINE = 200


def listed_rows(path: Path, text: str) -> list[Row] | None:
    """None unless every line has the same form. The names of a plain list are numbered from 0."""
    numbered = [(number, line.strip().strip('"')) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in numbered if line.strip(",; ") and not line.startswith("#")]
    lines = [(number, line) for number, line in lines if line != "__ignore__"]  # Labelme's id -1
    matches = [match for _, line in lines if len(line) <= _MAX_LINE and (match := _LINE.fullmatch(line))]
    if not matches or len(matches) < len(lines) or split_suffix(lines[0][1])[1] in IMAGE_SUFFIXES:
        return None
    numbers = [re.findall(r"\d+", f"{match[1] or ''} {match[3] or ''}") for match in matches]
    counts = {len(found) for found in numbers}
    if 0 in counts and not any(match[1] or re.search("[,;:\t]", match[0].rstrip(",;")) for match in matches):
        return [Row(path, n, {"id": str(i), "class": line.rstrip(",; ")}) for i, (n, line) in enumerate(lines)]
    if counts not in ({1}, {3}, {4}):
        return None
    return [
        Row(path, number, _cells(match[2], found))
        for (number, _), match, found in zip(lines, matches, numbers, strict=True)
    ]


def _cells(name: str, numbers: list[str]) -> dict[str, str]:
    """An id, a colour, or an id and then a colour."""
    cells = {"class": name}
    if len(numbers) != 3:
        cells["id"] = numbers[0]
    if len(numbers) >= 3:
        cells["color"] = " ".join(numbers[-3:])
    return cells
