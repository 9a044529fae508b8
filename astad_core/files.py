"""Telling files apart, and writing them so that a crash or a full disk never leaves half of one."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any
from uuid import uuid4

from .errors import AstadError

PARTIAL_SUFFIX = ".partial"
MARK_WITHIN_BYTES = 1024


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1) + "\n")


def file_stamp(path: Path) -> tuple[int, int]:
    """Changes when the file does, and costs no reading."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def file_hash(path: Path) -> str:
    """A file's identity: the SHA-256 of its content. It is read again only when its stamp has changed."""
    status = path.stat()
    return _hash(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))


@lru_cache(maxsize=4096)
def _hash(path: Path, stamp: tuple[int, ...]) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            digest.update(block)
    return digest.hexdigest()


def value_hash(value: Any) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


class FileWatch:
    """Counts the times that any file given to it has changed."""

    def __init__(self) -> None:
        self._stamps: dict[Path, tuple[int, int] | None] = {}
        self._changes = 0

    def add(self, paths: Iterable[Path]) -> None:
        self._stamps |= {path: _stamp_if_there(path) for path in paths}

    def changes(self) -> int:
        """After a change, it forgets its files."""
        if any(_stamp_if_there(path) != stamp for path, stamp in self._stamps.items()):
            self._changes += 1
            self._stamps.clear()
        return self._changes


def _stamp_if_there(path: Path) -> tuple[int, int] | None:
    return file_stamp(path) if path.is_file() else None


def mark(command: str) -> str:
    """What a command writes near the start of a file, so that it may replace that file later."""
    return f"Written by astad {command}"


def require_replaceable(path: Path, command: str) -> None:
    """Refuse to overwrite any file but one that bears the `mark` of the same command."""
    if path.is_file():
        with path.open("rb") as file:
            if mark(command).encode() in file.read(MARK_WITHIN_BYTES):
                return
    if os.path.lexists(path):
        raise AstadError(f"{path} exists, and astad {command} did not write it. Move it, or choose another output.")
