"""The output folder: `images/`, `labels/` and a manifest, written so that a crash at any point loses nothing.

A frame counts as done once its record exists, and that is written last. Records are separate files while the job
runs, so that workers need no lock, and `finish` folds them into the manifest.
"""

import hashlib
import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import AstadError
from ..files import PARTIAL_SUFFIX, write_json
from ..images import Pixels, write_png
from ..labels.dataset import Dataset
from ..labels.folders import Confine, anywhere
from ..labels.manifest import MANIFEST_NAME, manifest_header, read_manifest
from ..labels.pairing import Frame
from .protocol import BANK_FILE, BANK_NODES
from .sources import unchanged

PROGRESS_FOLDER = ".progress"
SYSTEM_FILES = ("thumbs.db", "desktop.ini", "lost+found")

Record = dict[str, Any]


class OutputFolder:
    def __init__(self, root: Path, confine: Confine = anywhere) -> None:
        self.root, self.confine = root, confine

    def path(self, relative: str) -> Path:
        self.confine(self.root / relative)
        return self.root / relative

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
        if occupied and read_manifest(self.root, self.confine) is None:
            raise AstadError(f"{self.root} already holds files that ASTAD did not write. Choose a new or empty folder.")

    def claim(self, dataset: Dataset, settings: dict[str, Any]) -> None:
        """Start the folder with these `settings`, or make sure that its frames were made with them."""
        self.check_usable(dataset)
        manifest = read_manifest(self.root, self.confine)
        if manifest:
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

    def is_done(self, frame: Frame) -> bool:
        progress = self._record_path(frame.name)
        record = json.loads(progress.read_bytes()) if progress.exists() else self._finished.get(frame.name)
        return (
            record is not None
            and "error" not in record
            and unchanged(frame, record["inputs"])
            and self.image_path(frame.name).exists()
            and self.label_path(frame.name).exists()
        )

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
        self._finished = manifest["frames"]

        for path in [*records, *self.root.rglob(f".*{PARTIAL_SUFFIX}")]:
            self.confine(path.parent)
            path.unlink(missing_ok=True)
        with suppress(OSError):  # It may not exist, or another worker may be using it.
            self.path(PROGRESS_FOLDER).rmdir()
        return manifest

    @cached_property
    def _finished(self) -> dict[str, Record]:
        return (read_manifest(self.root, self.confine) or {}).get("frames", {})

    def _record_path(self, name: str) -> Path:
        return self.path(f"{PROGRESS_FOLDER}/{hashlib.sha256(name.encode(errors='surrogateescape')).hexdigest()}.json")
