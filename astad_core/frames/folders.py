"""Finding image files among whatever else a folder holds."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ..errors import AstadError
from ..images import IMAGE_SUFFIXES

Confine = Callable[[Path], None]  # Called on a path before it is opened; raises if the path is off limits.

_SYSTEM_FOLDERS = frozenset({"__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found"})


def anywhere(path: Path) -> None:
    """The `Confine` that allows every path."""


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        yield from (e for e in entries if not e.name.startswith(".") and e.name.lower() not in _SYSTEM_FOLDERS)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself.
        return False


def subfolders(folder: Path) -> list[str]:
    """The names of the folders directly in `folder`, sorted."""
    return sorted(entry.name for entry in _entries(folder) if _is_folder(entry))


def folder_dates(top: Path, confine: Confine = anywhere) -> list[int]:
    """Changes when a file at any depth is added, renamed or removed. Its cost does not grow with the files."""
    dates: dict[Path, int] = {}
    pending, ancestors = [top], frozenset(top.resolve().parents)
    while pending:
        if (folder := pending.pop().resolve()) not in dates and folder not in ancestors:
            with suppress(AstadError, OSError):  # If the dataset needs this folder, opening it will say so.
                confine(folder)
                dates[folder] = folder.stat().st_mtime_ns
                pending += (folder / name for name in _subfolders_at(folder, dates[folder]))
    return list(dates.values())


@lru_cache(maxsize=1 << 16)
def _subfolders_at(folder: Path, date: int) -> list[str]:
    return subfolders(folder)


def images_below(top: Path, confine: Confine = anywhere) -> list[str]:
    """The images at any depth, as sorted relative POSIX paths. Links are followed, but not in circles."""
    found = []
    pending: list[tuple[Path, str, frozenset[Path]]] = [(top, "", frozenset(top.resolve().parents))]
    while pending:
        folder, prefix, ancestors = pending.pop()
        confine(folder)
        if (real := folder.resolve()) in ancestors:
            continue
        for entry in _entries(folder):
            if _is_folder(entry):
                pending.append((folder / entry.name, f"{prefix}{entry.name}/", ancestors | {real}))
            elif entry.name[entry.name.rfind(".") :].lower() in IMAGE_SUFFIXES:
                found.append(prefix + entry.name)
    return sorted(found)


def list_photos(path: Path, confine: Confine = anywhere) -> list[Path]:
    """The file `path`, or the images below the folder `path`, sorted."""
    confine(path)
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise AstadError(f"{path} does not exist. Name a photo or a folder of photos.")
    if not (names := images_below(path, confine)):
        raise AstadError(f"{path} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}). Name a folder of photos.")
    photos = [path / name for name in names]
    for photo in photos:
        confine(photo)
    return photos
