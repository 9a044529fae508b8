"""What the values in a label file mean. The built-in formats are the data in formats.json."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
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
    street: bool = False  # The classes lie where a street has them.


@dataclass(frozen=True)
class LabelFormat:
    """Maps each stored id or colour to an index into `classes`, or to UNLABELLED. Any other value is an error."""

    name: str
    classes: ClassSet
    meanings: Mapping[Value, int]
    blank: int = UNLABELLED  # The only id that may fill a frame with nothing labelled.
    clues: Sequence[Clue] = ()
    ids_in_red: bool = False  # Green and blue may hold something else, as in CARLA's instance camera.
    is_found: bool = False  # It lay beside the data, and nobody named it.
    exceptions: Mapping[Path, Mapping[Value, int]] = field(default_factory=dict)  # Files with meanings of their own

    def for_file(self, path: Path) -> "LabelFormat":
        return replace(self, meanings=self.exceptions[path], exceptions={}) if path in self.exceptions else self

    @property
    def checksum(self) -> int:
        """Equal for formats that read every value alike, whatever they are called."""
        tables = (self.meanings, *self.exceptions.values())
        return zlib.crc32("".join(item for table in tables for item in sorted(map(str, table.items()))).encode())


def as_value(stored: Any) -> Value:
    """An id or a colour from JSON, which has no tuples."""
    return stored if isinstance(stored, int) else (stored[0], stored[1], stored[2])


def _numbered_classes(names: Sequence[str]) -> ClassSet:
    """A background and then objects, in Pascal VOC's colours, which deal the bits of an index out to the channels."""
    colors = [
        as_value([sum((index >> 3 * bit + channel & 1) << 7 - bit for bit in range(3)) for channel in range(3)])
        for index in range(len(names))
    ]
    return ClassSet.from_dict({"names": names, "colors": colors, "things": range(1, len(names))})


def _built_in_formats() -> dict[str, LabelFormat]:
    formats: dict[str, LabelFormat] = {}
    for name, entry in json.loads(Path(__file__).with_name("formats.json").read_bytes()).items():
        classes = _numbered_classes(entry["own_classes"]) if "own_classes" in entry else CITYSCAPES
        index_of = {name: index for index, name in enumerate(classes.names)} | {"unlabelled": UNLABELLED}
        meanings = dict(formats[entry["extends"]].meanings) if "extends" in entry else {}
        meanings |= {index: index for index in range(len(entry.get("own_classes", ())))}
        for class_name, values in (entry.get("ids") or entry["colors"]).items():
            meanings |= {as_value(value): index_of[class_name] for value in values}
        clues = [Clue(**clue) for clue in entry.get("clues", [])]
        blank, ids_in_red = entry.get("blank", UNLABELLED), entry.get("ids_in_red", False)
        label_format = LabelFormat(name, classes, meanings, blank, clues, ids_in_red)
        formats |= dict.fromkeys([name, *entry.get("aliases", [])], label_format)
    return formats


FORMATS = _built_in_formats()  # By name and by alias, in the order that detection prefers them.
FORMAT_NAMES = tuple(sorted(FORMATS))
