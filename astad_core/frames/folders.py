"""Finding image files among whatever else a folder holds."""

import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ..errors import AstadError
from ..images import IMAGE_SUFFIXES
from ..images.video import VIDEO_SUFFIXES, video_stills

Confine = Callable[[Path], None]  # Called on a path before it is opened; raises if the path is off limits.

STILLS_PER_VIDEO = 32
STILLS_PER_FOLDER = 256  # Many videos share this number, but each gives one at least.

MAX_WATCHED_TABLES = 32

_SHARED_TEXT = re.compile(r"(?!.*\d{4}|step\d).*\.(csv|tsv|txt|names|json|ya?ml)", re.IGNORECASE)
_UNREAD_SUFFIXES = frozenset(
    ".dng .cr2 .cr3 .nef .arw .raf .orf .rw2 .pef .srw .jxl .jp2 .exr .hdr .psd .gif .tga".split()  # noqa: SIM905
)
_SYSTEM_FILES = frozenset({"thumbs.db", "desktop.ini"})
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


def files_in(folder: Path) -> list[str]:
    return sorted(entry.name for entry in _entries(folder) if not _is_folder(entry))


def folder_dates(top: Path, confine: Confine = anywhere) -> list[int]:
    """Changes when a file at any depth is added, renamed or removed, or a table of classes is edited.

    Its cost does not grow with the frames.
    """
    dates: dict[Path, int] = {}
    pending, ancestors = [top], frozenset(top.resolve().parents)
    while pending:
        if (folder := pending.pop().resolve()) not in dates and folder not in ancestors:
            with suppress(AstadError, OSError):  # If the dataset needs this folder, opening it will say so.
                confine(folder)
                dates[folder] = folder.stat().st_mtime_ns
                pending += (folder / name for name in _subfolders_at(folder, dates[folder]))
                dates |= {path: path.stat().st_mtime_ns for path in _tables_at(folder, dates[folder])}
    return list(dates.values())


@lru_cache(maxsize=1 << 16)
def _subfolders_at(folder: Path, date: int) -> list[str]:
    return subfolders(folder)


@lru_cache(maxsize=1 << 16)
def _tables_at(folder: Path, date: int) -> list[Path]:
    """Text files without a frame's number in their name."""
    return [folder / name for name in files_in(folder) if _SHARED_TEXT.fullmatch(name)][:MAX_WATCHED_TABLES]


def files_below(top: Path, confine: Confine = anywhere) -> list[str]:
    """The files at any depth that are not hidden, as sorted relative POSIX paths. Links are followed, but no circle."""
    found = []
    pending: list[tuple[Path, Path, str, frozenset[Path]]] = [
        (top, top.resolve(), "", frozenset(top.resolve().parents))
    ]
    while pending:
        folder, real, prefix, ancestors = pending.pop()
        confine(folder)
        if real in ancestors:
            continue
        for entry in _entries(folder):
            if _is_folder(entry):
                target = Path(entry.path).resolve() if entry.is_symlink() else real / entry.name
                pending.append((folder / entry.name, target, f"{prefix}{entry.name}/", ancestors | {real}))
            elif entry.name.lower() not in _SYSTEM_FILES:
                found.append(prefix + entry.name)
    return sorted(found)


def split_suffix(relative: str) -> tuple[str, str]:
    """A path without its extension, and that in lower case. Far quicker than `Path`."""
    dot = relative.rfind(".")
    return (relative[:dot], relative[dot:].lower()) if dot > relative.rfind("/") else (relative, "")


def list_photos(path: Path, confine: Confine = anywhere) -> list[Path]:
    """The photos in the file or folder `path`, sorted. A video gives stills, which are temporary files elsewhere."""
    confine(path)
    if not path.exists():
        raise AstadError(f"{path} does not exist. Name a photo, a video or a folder of them.")
    files = [path] if path.is_file() else [path / name for name in _photo_names(path, confine)]
    for file in files:
        confine(file)
    videos = {file for file in files if file.suffix.lower() in VIDEO_SUFFIXES}
    each = min(STILLS_PER_VIDEO, math.ceil(STILLS_PER_FOLDER / max(len(videos), 1)))
    return [photo for file in files for photo in (video_stills(file, each) if file in videos else [file])]


def _photo_names(folder: Path, confine: Confine) -> list[str]:
    """A raw file or a video with the name of an image is the same shot, and is passed over."""
    parts = {name: split_suffix(name) for name in files_below(folder, confine)}
    shots = {stem for stem, suffix in parts.values() if suffix in IMAGE_SUFFIXES}
    suffixes = {name: suffix for name, (stem, suffix) in parts.items() if suffix in IMAGE_SUFFIXES or stem not in shots}
    if unread := [name for name, suffix in suffixes.items() if suffix in _UNREAD_SUFFIXES]:
        more = f" and {len(unread) - 5:,} more" if len(unread) > 5 else ""
        raise AstadError(
            f"{folder} holds pictures of a type that cannot be read: {', '.join(unread[:5])}{more}. "
            "Export them as JPEG or PNG, or move them."
        )
    if not (names := [name for name, suffix in suffixes.items() if suffix in IMAGE_SUFFIXES | VIDEO_SUFFIXES]):
        raise AstadError(f"{folder} holds no images or videos. Name a folder of photos.")
    return names
