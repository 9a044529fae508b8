"""What an output folder has on record: its manifest, and the records of a job that is still running.

While a job runs, each frame's record is a file of its own, so that workers need no lock. Finishing folds them into
the manifest.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..files import file_stamp, write_json
from ..frames.folders import Confine
from ..labels.manifest import MANIFEST_NAME, PROGRESS_FOLDER, read_manifest

Manifest = dict[str, Any]
Record = dict[str, Any]  # Of one frame: its `inputs`, its `outputs` with their sizes, its bank, seed and scores

RESULT, FAILURE = ".json", ".failed"


@dataclass(frozen=True)
class Records:
    folder: Path
    confine: Confine

    @property
    def progress(self) -> Path:
        return self.folder / PROGRESS_FOLDER

    def manifest(self) -> Manifest | None:
        """Shared between calls, so not to be changed."""
        self.confine(path := self.folder / MANIFEST_NAME)
        return _parsed_manifest(self.folder, path.stat().st_ino, file_stamp(path)) if path.is_file() else None

    def write_manifest(self, manifest: Manifest) -> None:
        self._write(self.folder / MANIFEST_NAME, manifest)

    def begin(self) -> None:
        """Mark the folder as unfinished."""
        self.confine(self.progress)
        self.progress.mkdir(exist_ok=True)

    def add(self, name: str, record: Record) -> None:
        self._write(self._path(name, RESULT), record | {"name": name})

    def add_failure(self, name: str, error: str) -> None:
        self._write(self._path(name, FAILURE), {"name": name, "error": error})

    def of(self, names: list[str]) -> Iterator[Record | None]:
        """The latest record of each frame, whether its files are in place or set aside."""
        manifest, running = self.manifest() or {}, self.progress.exists()
        in_place, aside = manifest.get("frames", {}), manifest.get("set_aside", {})
        for name in names:
            recent = self._read(self._path(name, RESULT)) if running else None
            yield recent or in_place.get(name) or aside.get(name)

    def latest(self) -> Iterator[tuple[str, Record]]:
        """Every frame's record, by name. A frame may come twice, and then the later counts."""
        manifest = self.manifest() or {}
        yield from manifest.get("frames", {}).items()
        yield from manifest.get("set_aside", {}).items()
        yield from self._recent(RESULT)

    def has_frames(self) -> bool:
        return next(self.latest(), None) is not None

    def failures(self) -> dict[str, str]:
        """Why frames failed when they were last tried. Some may have succeeded since."""
        earlier = (self.manifest() or {}).get("failures", {})
        return earlier | {name: record["error"] for name, record in self._recent(FAILURE)}

    def end(self) -> None:
        """Drop the separate records, once the manifest holds them."""
        self.confine(self.progress)
        for path in self.progress.glob("*"):
            path.unlink(missing_ok=True)
        with suppress(OSError):  # It may not exist.
            self.progress.rmdir()

    def _recent(self, kind: str) -> Iterator[tuple[str, Record]]:
        for path in self.progress.glob(f"*{kind}"):
            if record := self._read(path):
                yield record.pop("name"), record

    def _read(self, path: Path) -> Record | None:
        """A damaged record counts as none, so its frame is done again."""
        if not path.is_file():
            return None
        self.confine(path)
        try:
            record = json.loads(path.read_bytes())
        except ValueError:
            return None
        needed = {"name", "error"} if path.suffix == FAILURE else {"name", "inputs", "outputs"}
        return record if isinstance(record, dict) and needed <= record.keys() else None

    def _write(self, path: Path, content: dict[str, Any]) -> None:
        self.confine(path)
        write_json(path, content)

    def _path(self, name: str, kind: str) -> Path:
        return self.progress / (hashlib.sha256(name.encode(errors="surrogateescape")).hexdigest() + kind)


@lru_cache(maxsize=1)
def _parsed_manifest(folder: Path, inode: int, stamp: tuple[int, int]) -> Manifest | None:
    """Every chunk asks, and a large dataset's takes seconds to parse."""
    return read_manifest(folder)
