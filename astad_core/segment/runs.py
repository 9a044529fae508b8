"""A run's folder: what it was trained on, how far it got, and its result."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import AstadError
from ..files import PARTIAL_SUFFIX, mark, write_json
from ..frames.folders import Confine
from ..labels.dataset import Dataset
from ..storage import TensorFile
from .recipe import VERSION_1_SETTINGS, Recipe

VERSION = 2
STATE_FILE = TensorFile("training state", 2, "Delete it to train from the start.")


def write_record(path: Path, command: str, record: dict[str, Any]) -> None:
    write_json(path, {"version": VERSION, "note": mark(command), **record})


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise AstadError(f"{path} is damaged ({error}). Choose another output folder.") from error
    if not isinstance(record, dict) or record.get("version") not in (1, VERSION):
        raise AstadError(f"{path} was not written by this version of ASTAD. Choose another output folder.")
    return record


def file_list(dataset: Dataset) -> dict[str, Any]:
    """A dataset's frames and how their labels are read: enough to notice a change, wherever it is mounted."""
    return {
        "classes": dataset.classes.to_dict(),
        "label_table": dataset.label_format.checksum,
        "frames": {
            frame.name: " ".join(_signature(path, dataset.confine) for path in frame.sources)
            for frame in dataset.frames
        },
    }


def _signature(path: Path, confine: Confine) -> str:
    """The size and a checksum of the middle. Hashing every byte would add minutes to each resume."""
    confine(path)
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(size // 2)
        return f"{size}:{zlib.crc32(file.read(4096)):08x}"


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @property
    def model(self) -> Path:
        return self.root / "model.safetensors"

    @property
    def state(self) -> Path:
        return self.root / "resume.safetensors"

    @property
    def record(self) -> Path:
        return self.root / "run.json"

    @property
    def lock(self) -> Path:
        return self.root / ".lock"

    @property
    def maps(self) -> Path:
        return self.root / "photo-maps"

    def recipe(self) -> Recipe:
        """The one in force. A run of version 1 goes on without the settings that came later."""
        return Recipe.from_stored(read_record(self.record)["recipe"])

    @contextmanager
    def claimed(self, recipe: Recipe, sources: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Hold the folder for this run, refusing one that holds another's work. Yields the run's record."""
        self.root.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.lock).acquire(blocking=False)
        except Timeout:
            raise AstadError(f"Another training run is using {self.root}. Wait, or choose another folder.") from None
        with lock:
            record = {"recipe": asdict(recipe), "departures_from_paper": recipe.departures(), **sources}
            if self.model.exists() or self.state.exists():
                record = self._same_run(record)
            else:
                if self.record.exists():
                    read_record(self.record)  # Ours may be replaced, since no work depends on it; a stranger's may not.
                write_record(self.record, "train", record)
            for leftover in self.root.glob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink()
            yield record

    def _same_run(self, record: dict[str, Any]) -> dict[str, Any]:
        """The stored record, if it is of the run that `record` describes."""
        if not self.record.exists():
            raise AstadError(f"{self.root} holds weights but no {self.record.name}. Choose another folder.")
        stored = read_record(self.record)
        was = stored.get("recipe", {})
        changes = [
            f"`{name}` was {(VERSION_1_SETTINGS | was).get(name)}"
            for name, now in record["recipe"].items()
            if now not in ((was[name],) if name in was else (getattr(Recipe, name), VERSION_1_SETTINGS.get(name)))
        ]
        if stored.get("files") != record["files"]:
            changes.append("the frames or their label format differ")
        if (stored.get("photos", []), stored.get("teacher")) != (record["photos"], record["teacher"]):
            changes.append("the photos or their teacher differ")
        if changes:
            raise AstadError(
                f"{self.root} holds another run ({'; '.join(changes)}). Restore those settings or choose a new folder."
            )
        return stored


def checkpoint_in(path: Path) -> Path:
    """The checkpoint that a user means by a run's folder, or by a file."""
    if not path.is_dir():
        return path
    run = RunFolder(path)
    if not run.model.exists():
        raise AstadError(f"{path} holds no {run.model.name}. Finish its training first, or choose another folder.")
    return run.model
