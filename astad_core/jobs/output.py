"""The output folder: `images/`, `labels/` and a manifest, written so that a crash at any point loses nothing.

A frame counts as done once its record exists, and that is written last. Records are separate files while the job
runs, so that workers need no lock, and `finish` folds them into the manifest.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..errors import AstadError
from ..files import PARTIAL_SUFFIX, file_stamp, write_json
from ..frames.folders import Confine, anywhere
from ..frames.frame import Frame
from ..images import Pixels, write_png
from ..labels.dataset import Dataset
from ..labels.manifest import MANIFEST_NAME, PROGRESS_FOLDER, manifest_header, read_manifest
from .protocol import BANK_FILE, BANK_NODES
from .sources import unchanged

SYSTEM_FILES = ("thumbs.db", "desktop.ini", "lost+found")

Record = dict[str, Any]


@lru_cache(maxsize=1)
def _parsed_manifest(root: Path, inode: int, stamp: tuple[int, int]) -> dict[str, Any] | None:
    """Every chunk asks, and a large dataset's takes seconds to parse."""
    return read_manifest(root)


class OutputFolder:
    def __init__(self, root: Path, confine: Confine = anywhere) -> None:
        self.root, self.confine = root, confine

    def path(self, relative: str) -> Path:
        self.confine(path := self.root / relative)
        return path

    def image_path(self, name: str) -> Path:
        return self.path(f"images/{name}.png")

    def label_path(self, name: str) -> Path:
        return self.path(f"labels/{name}.png")

    def check_usable(self, dataset: Dataset) -> None:
        """Refuse a folder that holds anything but our own output, or that lies among the sources."""
        if dataset.holds(self.root):
            raise AstadError(f"The output {self.root} lies in the dataset {dataset.root}. Choose a folder outside it.")
        entries = self.root.iterdir() if self.root.exists() else ()
        occupied = any(not entry.name.startswith(".") and entry.name.lower() not in SYSTEM_FILES for entry in entries)
        if occupied and self._manifest() is None:
            raise AstadError(f"{self.root} already holds files that ASTAD did not write. Choose a new or empty folder.")

    def claim(self, dataset: Dataset, settings: dict[str, Any]) -> None:
        """Start the folder with these `settings`, or make sure that its frames were made with them."""
        self.check_usable(dataset)
        if manifest := self._manifest():
            old = manifest["settings"]
            if not (changed := [key for key in sorted(old | settings) if old.get(key) != settings.get(key)]):
                return
            if self.path("images").exists():
                changed.sort(key=lambda key: key not in old or key not in settings)
                details = "; ".join(f"{key} was {old.get(key)!r}, now {settings.get(key)!r}" for key in changed[:3])
                raise AstadError(f"{self.root} was made with other settings ({details}). Use them, or a new folder.")
            # An attempt that wrote no frame binds nobody, but its bank must not outlive the frames it came from.
            if any(key.startswith(BANK_NODES) for key in changed):
                self.path(BANK_FILE).unlink(missing_ok=True)
        header = manifest_header(dataset.classes)
        write_json(self.path(MANIFEST_NAME), header | {"settings": settings, "frames": {}, "failures": {}})

    def missing(self, frames: Iterable[Frame]) -> set[str]:
        """The names of those `frames` that are not done, or whose files have changed since."""
        finished = (self._manifest() or {}).get("frames", {})
        in_progress = self.path(PROGRESS_FOLDER).exists()

        def is_done(frame: Frame) -> bool:
            record = finished.get(frame.name)
            if in_progress and (progress := self._record_path(frame.name)).exists():
                record = json.loads(progress.read_bytes())
            return (
                record is not None
                and "error" not in record
                and unchanged(frame, record["inputs"])
                and self.image_path(frame.name).exists()
                and self.label_path(frame.name).exists()
            )

        return {frame.name for frame in frames if not is_done(frame)}

    def write(self, name: str, rgb: Pixels, ids: Pixels, record: Record) -> None:
        write_png(self.label_path(name), ids)
        write_png(self.image_path(name), rgb)
        write_json(self._record_path(name), record | {"name": name})

    def fail(self, name: str, error: str) -> None:
        write_json(self._record_path(name), {"name": name, "error": error})

    def finish(self) -> dict[str, Any]:
        """Fold the records into the manifest, and return it."""
        manifest = read_manifest(self.root, self.confine)
        if manifest is None:
            raise AstadError(f"Nothing was written to {self.root}. The server must see it under this same path.")
        frames, failures = manifest["frames"], manifest["failures"]
        records = [self.path(f"{PROGRESS_FOLDER}/{path.name}") for path in self.path(PROGRESS_FOLDER).glob("*.json")]
        for record in (json.loads(path.read_bytes()) for path in records):
            name = record.pop("name")
            frames.pop(name, None)
            failures.pop(name, None)
            (failures if "error" in record else frames)[name] = record.get("error", record)
        manifest |= {"frames": dict(sorted(frames.items())), "failures": dict(sorted(failures.items()))}
        write_json(self.path(MANIFEST_NAME), manifest)

        for path in [*records, *self.root.rglob(f".*{PARTIAL_SUFFIX}")]:
            self.confine(path.parent)
            path.unlink(missing_ok=True)
        with suppress(OSError):  # It may not exist, or another worker may be using it.
            self.path(PROGRESS_FOLDER).rmdir()
        return manifest

    def _manifest(self) -> dict[str, Any] | None:
        """Shared between calls, so not to be changed."""
        path = self.path(MANIFEST_NAME)
        return _parsed_manifest(self.root, path.stat().st_ino, file_stamp(path)) if path.is_file() else None

    def _record_path(self, name: str) -> Path:
        return self.path(f"{PROGRESS_FOLDER}/{hashlib.sha256(name.encode(errors='surrogateescape')).hexdigest()}.json")
