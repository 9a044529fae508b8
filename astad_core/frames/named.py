"""Frames by name, and lists of names as text."""

import json
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ..errors import AstadError
from .frame import Frame


def frame_named(frames: Sequence[Frame], name: str) -> Frame | None:
    """`frames` are sorted by name."""
    index = bisect_left(frames, name, key=lambda frame: frame.name)
    return frames[index] if index < len(frames) and frames[index].name == name else None


def name_lines(names: Iterable[str]) -> str:
    """One name to a line, quoted as in JSON, since a name may hold a line break."""
    return "\n".join(map(json.dumps, names))


def frames_listed(frames: Sequence[Frame], text: str) -> list[Frame]:
    """The frames that `text` names, one to a line, quoted or not."""
    return [_frame_on(frames, line) for line in text.replace("\r\n", "\n").split("\n") if line.strip()]


def _frame_on(frames: Sequence[Frame], line: str) -> Frame:
    readings = [line, line.strip()]
    if line.lstrip().startswith('"'):
        with suppress(ValueError):
            readings.insert(0, json.loads(line))
    for name in readings:
        if frame := frame_named(frames, name):
            return frame
    raise AstadError(f"The dataset has no frame {line!r}. Names look like {frames[0].name!r}.")
