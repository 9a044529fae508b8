"""The files among which a dataset's frames are looked for."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..errors import AstadError
from ..images import IMAGE_SUFFIXES
from .airsim import airsim_spellings
from .folders import Confine, files_below, files_in, split_suffix, subfolders
from .words import fold, role_of, roles_of, words_of

MAX_CLIMB = 8
_FILLERS = frozenset({"left", "bit", "anon", "fine", "dir", "png", "train", "val", "test", "trainval", "trainvaltest"})

T = TypeVar("T")


@dataclass(eq=False, slots=True)
class File:
    relative: str  # Below the listing's base
    spelling: str  # The path that it is paired by, with no extension
    text: str  # The spelling, folded
    suffix: str

    @property
    def is_image(self) -> bool:
        return self.suffix in IMAGE_SUFFIXES

    @property
    def folder(self) -> str:
        return self.spelling.rpartition("/")[0]

    @property
    def stem(self) -> str:
        return self.spelling.rpartition("/")[2]


@dataclass(frozen=True)
class Listing:
    base: Path
    files: Sequence[File]  # Sorted
    inside: str = ""  # The folder that the user named, as "leftImg8bit/val/", if it is not the base

    def path(self, file: File) -> Path:
        return self.base / file.relative


def listing_of(root: Path, confine: Confine) -> Listing:
    confine(root)
    if not root.is_dir():
        raise AstadError(f"{root} is not a folder. Name the folder that holds the pictures and their labels.")
    return Listing(root, _files(root, files_below(root, confine), confine))


def listings_around(root: Path, confine: Confine) -> Iterator[Listing]:
    """For a `root` within a folder of pictures, that folder and the folders of labels beside it. Also the reverse."""
    root = Path(os.path.normpath(root.absolute()))  # Links stay: the labels lie beside a link, not beside its target.
    for own in (root, *root.parents)[:MAX_CLIMB]:
        with suppress(AstadError, OSError):  # Whatever is off limits is no part of the dataset.
            if side := _side_of(own.name):
                base = own.parent
                if partners := [name for name in subfolders(base) if _side_of(name) not in (None, side)]:
                    tops = [own.name, *partners]
                    names = [f"{top}/{name}" for top in tops for name in files_below(base / top, confine)]
                    names = sorted(
                        names + [name for name in files_in(base) if split_suffix(name)[1] not in IMAGE_SUFFIXES]
                    )
                    yield Listing(base, _files(base, names, confine), f"{root.relative_to(base).as_posix()}/")


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def _side_of(folder: str) -> str | None:
    """What a folder holds, if its name says that and nothing else. Mapillary keeps its labels under a version."""
    words = [word for word in words_of(folder) if word not in _FILLERS]
    if re.fullmatch(r"v\d+\.\d+", folder) or (all(map(role_of, words)) and "label" in roles_of(words)):
        return "label"
    return "picture" if {role_of(word) for word in words} == {"picture"} else None


def _files(base: Path, names: list[str], confine: Confine) -> list[File]:
    respelled = airsim_spellings(base, names, confine)
    files = []
    for name in names:
        stem, suffix = split_suffix(name)
        spelling = respelled.get(name, stem)
        files.append(File(name, spelling, fold(spelling), suffix))
    return files
