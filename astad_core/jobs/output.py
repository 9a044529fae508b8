"""An output folder, which knows which frames are done, missing, failed and stale.

A frame is done when its record matches its source and the folder's bank, and its files have the recorded sizes. The
record is written before the files, so a crash at any point leaves no file that the folder does not know of.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..errors import AstadError
from ..frames.folders import Confine, anywhere
from ..frames.frame import Frame
from ..labels.dataset import Dataset
from ..labels.manifest import MANIFEST_NAME, MANIFEST_VERSION, manifest_header
from ..labels.maps import Draw
from ..transfer.photos import Photos
from .chunks import stamps, unchanged
from .files import ASIDE_FOLDER, OutputFiles
from .folder_bank import BANK_NAME, FolderBank
from .folder_photos import PHOTOS_NAME, keep_photos
from .ownership import require_own_folder
from .records import Manifest, Record, Records
from .settings import Settings, by_content, differences
from .summary import Summary
from .trees import MirrorTree, PlainTree

DIFFERENCES_SHOWN = 3


@dataclass(frozen=True)
class OutputFolder:
    root: Path
    dataset: Dataset
    variants: int = 1
    confine: Confine = anywhere
    mirror: bool = False

    @cached_property
    def tree(self) -> PlainTree:
        return (MirrorTree if self.mirror else PlainTree)(self.dataset, self.variants)

    @cached_property
    def files(self) -> OutputFiles:
        return OutputFiles(self.root, self.confine)

    @cached_property
    def records(self) -> Records:
        return Records(self.root / self.tree.books, self.confine)

    @cached_property
    def bank(self) -> FolderBank:
        return FolderBank(self.book(BANK_NAME), self.dataset)

    def book(self, name: str) -> Path:
        """A file about the job, such as its report."""
        return self.files.path(f"{self.tree.books}/{name}")

    def check_usable(self) -> None:
        """Refuse a folder that lies among the sources, or holds anything but this dataset's output."""
        require_own_folder(self.root, self.dataset, self.records, self.bank)

    def claim(self, settings: Settings) -> None:
        """Start the folder with these `settings`, or make sure that its frames were made with them."""
        self.check_usable()
        settings = dict(sorted((settings | self._own_settings()).items()))
        if manifest := self.records.manifest():
            changed = differences(manifest["settings"], settings)
            if not changed and manifest["version"] == MANIFEST_VERSION:
                return
            if self.records.has_frames():
                details = "; ".join(changed[:DIFFERENCES_SHOWN])
                raise AstadError(f"{self.root} was made with other settings ({details}). Use them, or a new folder.")
            self.files.remove(f"{self.tree.books}/{name}" for name in (BANK_NAME, PHOTOS_NAME))  # It starts afresh.
        empty: Manifest = {"label_table": self.dataset.label_format.checksum}
        empty |= {"frames": {}, "failures": {}, "missing": [], "left_out": {}, "set_aside": {}}
        self.records.write_manifest(manifest_header(self.dataset.classes) | {"settings": settings} | empty)
        self.records.begin()

    def missing(self, frames: Iterable[Frame]) -> set[str]:
        """The names of those `frames` that are not done."""
        frames, bank = list(frames), self.bank.identity()
        self.tree.check(frames)
        records = self.records.of([frame.name for frame in frames])
        return {f.name for f, record in zip(frames, records, strict=True) if not self._is_done(f, record, bank)}

    def adopt(self, photos: Photos) -> None:
        """Keep the photos behind the frames that are about to be written, and their bank unless the user has it."""
        choices = {photos.choice(Draw("", variant)) for variant in range(self.variants)}
        if len(choices) < self.variants:
            raise AstadError(f"These photos give only {len(choices)} different looks. Add photos, or lower `variants`.")
        if photos.bank and "bank" not in self._manifest()["settings"]:
            self.bank.keep(photos.bank)
        keep_photos(self.book(PHOTOS_NAME), photos, self.bank.identity())

    def write(self, name: str, files: Mapping[str, bytes], record: Record) -> None:
        self.files.remove(files)
        self.records.add(name, record | {"outputs": {path: len(content) for path, content in files.items()}})
        for path, content in files.items():
            self.files.write(path, content)

    def finish(self, only: Collection[str] | None = None) -> Summary:
        """Put every file where it belongs, and fold the records into the manifest.

        If the job was `only` some frames, the others are left out rather than missing.
        """
        manifest, bank = self._manifest(), self.bank.identity()
        records, errors = dict(self.records.latest()), self.records.failures()
        frames, failures, missing, left_out = {}, {}, [], self._unpaired()
        for frame in self.dataset.frames:
            if self._is_done(frame, records.get(frame.name), bank):
                record = records.pop(frame.name)
                frames[frame.name] = record | {"inputs": record["inputs"] | {"stamps": stamps(frame)}}
            elif only is not None and frame.name not in only:
                left_out[frame.name] = "It is not among the frames that were asked for."
            elif frame.name in errors:
                failures[frame.name] = errors[frame.name]
            else:
                missing.append(frame.name)
        self.files.set_aside(path for record in records.values() for path in record["outputs"])
        if (self.root / ASIDE_FOLDER).exists():
            for record in frames.values():
                self.files.bring_back(record["outputs"])

        copies = self.tree.copies()
        left_out |= self.files.copy_all(copies, self.dataset.confine)
        copied = [name for name in copies if name not in left_out]
        self.files.set_aside(set(manifest.get("copied", [])).difference(copied))

        state: Manifest = {"copied": copied} if self.mirror else {}
        state |= {
            "frames": frames,
            "failures": failures,
            "missing": missing,
            "left_out": dict(sorted(left_out.items())),
        }
        manifest = manifest | state | {"set_aside": dict(sorted(records.items()))}
        self.records.write_manifest(manifest)
        self.records.end()
        self.files.remove_partial_files()
        return Summary.of(manifest)

    def _is_done(self, frame: Frame, record: Record | None, bank: str | None) -> bool:
        return (
            record is not None
            and record.get("bank") == bank
            and unchanged(frame, record["inputs"])
            and self.files.are_whole(record["outputs"])
        )

    def _manifest(self) -> Manifest:
        if (manifest := self.records.manifest()) is None:
            raise AstadError(f"{self.book(MANIFEST_NAME)} was not written. A server must see it under this same path.")
        return manifest

    def _own_settings(self) -> Settings:
        label_format = self.dataset.label_format
        reading = f"{label_format.checksum:08x} {', '.join(label_format.classes.names)}"
        settings = {"label_format": by_content([Path(label_format.name).name], [reading])}
        return settings | ({"variants": self.variants} if self.variants > 1 else {})

    def _unpaired(self) -> dict[str, str]:
        root = self.dataset.root
        names = (path.relative_to(root) if path.is_relative_to(root) else path for path in self.dataset.orphan_images)
        return {name.as_posix(): "It has no label file." for name in names}
