"""Whether a bank that was saved earlier still stands for its dataset."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import AstadError
from ..files import file_hash
from ..frames.frame import Frame
from ..frames.named import frame_named
from ..images import is_flat
from ..labels.dataset import Dataset
from .bank import BANK_FILE, PrototypeBank, load_bank

Origin = dict[str, Any]  # As `learn_bank` records it


def why_outdated(origin: Origin, dataset: Dataset) -> str | None:
    """What has changed since the bank was learnt from `dataset`, or None if nothing that matters has.

    Frames that were added, removed or damaged since do not matter: they say nothing against what was learnt.
    """
    if origin["label_table"] != dataset.label_format.checksum:
        return "the labels are read with another table"
    confirmed = False
    for frame, hashes in _still_there(origin, dataset):
        changed = [path for path, was in zip(frame.sources, hashes, strict=False) if source_hash(path, dataset) != was]
        if changed and _is_usable(frame, dataset):
            return f"{changed[0]} has changed"
        confirmed = confirmed or not changed
    return None if confirmed else "the frames that it was learnt from are gone"


def learnt_from(bank: PrototypeBank, dataset: Dataset) -> list[Path]:
    """Those of the dataset's files that the bank was learnt from."""
    origin = bank.origin or {}
    return [path for frame, _ in _still_there(origin, dataset) for path in frame.sources] if "frames" in origin else []


def kept_as(path: Path, dataset: Dataset, frame_count: int, encoder_name: str) -> PrototypeBank | None:
    """The bank that the user keeps at `path`, or None if it is to be learnt, and may then be saved there."""
    if not path.exists():
        return None
    bank = load_bank(path)
    if (bank.encoder_name, bank.classes) != (encoder_name, dataset.classes):
        raise AstadError(f"{path} holds a bank of another encoder or other classes. Give `keep_as` a new name.")
    if not bank.origin or "frames" not in bank.origin:  # It does not say what it was learnt from.
        return replace(bank, origin=bank.origin or {"sha256": file_hash(path)})
    if not any(source_hash(frame.image, dataset) == hashes[0] for frame, hashes in _still_there(bank.origin, dataset)):
        raise AstadError(
            f"{path} holds another dataset's bank. Read it with ASTAD Load Bank, or give `keep_as` a new name."
        )
    return reusable_bank(path, dataset, frame_count, encoder_name)


def saved_origin(path: Path) -> Origin | None:
    """None if there is no sound bank at `path`."""
    try:
        return BANK_FILE.details(path).get("origin") or {}
    except AstadError:
        return None


def reusable_bank(path: Path, dataset: Dataset, frame_count: int, encoder_name: str) -> PrototypeBank | None:
    """The bank at `path`, if it was learnt from `dataset` in this way and is not outdated."""
    origin = saved_origin(path) or {}
    if origin.get("asked_for") != frame_count or why_outdated(origin, dataset):
        return None
    bank = load_bank(path)
    return bank if (bank.encoder_name, bank.classes) == (encoder_name, dataset.classes) else None


def _still_there(origin: Origin, dataset: Dataset) -> list[tuple[Frame, list[str]]]:
    found = ((frame_named(dataset.frames, name), hashes) for name, hashes in origin["frames"].items())
    return [(frame, hashes) for frame, hashes in found if frame]


def source_hash(path: Path, dataset: Dataset) -> str | None:
    """None if the file is gone, or may not be read."""
    try:
        dataset.confine(path)
        return file_hash(path)
    except (AstadError, OSError):
        return None


def _is_usable(frame: Frame, dataset: Dataset) -> bool:
    try:
        return not is_flat(dataset.read(frame)[0])
    except AstadError:
        return False
