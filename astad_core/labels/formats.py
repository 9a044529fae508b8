"""What the values in a label file mean. The built-in formats are the data in formats.json."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .classes import CITYSCAPES, UNLABELLED, ClassSet

Color = tuple[int, int, int]
Value = int | Color

AUTO = "auto"


@dataclass(frozen=True)
class Clue:
    """Conditions that together identify a format. Values that merely fit do not: a user's own ids fit as well."""

    path: str = ""  # A pattern found in every file's lower-case path...
    not_path: str = ""  # ...and one found in none.
    palette: Mapping[str, str] = field(default_factory=dict)  # These indices have these classes' Cityscapes colours.
    storage: Sequence[str] = ()  # Some file is stored in one of these ways.
    any_of: Sequence[Any] = ()  # One of these values occurs.
    minor: Sequence[int] = ()  # These ids, which a look-alike format gives to large classes...
    minor_share: float = 1.0  # ...cover at most this share of the pixels.


@dataclass(frozen=True)
class LabelFormat:
    """Maps each stored id or colour to an index into `classes`, or to UNLABELLED. Any other value is an error."""

    name: str
    classes: ClassSet
    meanings: Mapping[Value, int]
    blank: int = UNLABELLED  # The only id that may fill a frame with nothing labelled.
    clues: Sequence[Clue] = ()

    @property
    def checksum(self) -> int:
        """Equal for formats that read every value alike, whatever they are called."""
        return zlib.crc32("".join(sorted(map(str, self.meanings.items()))).encode())


def as_value(stored: Any) -> Value:
    """An id or a colour from JSON, which has no tuples."""
    return stored if isinstance(stored, int) else (stored[0], stored[1], stored[2])


def _built_in_formats() -> dict[str, LabelFormat]:
    train_ids = {name: index for index, name in enumerate(CITYSCAPES.names)} | {"unlabelled": UNLABELLED}
    formats: dict[str, LabelFormat] = {}
    for name, entry in json.loads(Path(__file__).with_name("formats.json").read_bytes()).items():
        meanings = dict(formats[entry["extends"]].meanings) if "extends" in entry else {}
        for class_name, values in (entry.get("ids") or entry["colors"]).items():
            meanings |= {as_value(value): train_ids[class_name] for value in values}
        clues = [Clue(**clue) for clue in entry.get("clues", [])]
        label_format = LabelFormat(name, CITYSCAPES, meanings, entry.get("blank", UNLABELLED), clues)
        formats |= dict.fromkeys([name, *entry.get("aliases", [])], label_format)
    return formats


FORMATS = _built_in_formats()  # By name and by alias, in the order that detection prefers them.
FORMAT_NAMES = tuple(sorted(FORMATS))
