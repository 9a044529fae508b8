"""The manifest that marks a folder as a dataset we wrote, and names its classes."""

import json
from pathlib import Path
from typing import Any

from ..errors import AstadError
from ..frames.folders import Confine, anywhere
from .classes import UNLABELLED, ClassSet
from .formats import LabelFormat, Value

MANIFEST_NAME = "manifest.json"
MANIFEST_FORMAT = "astad-dataset"
MANIFEST_VERSION = 2
MIRROR_BOOKS = ".astad"  # Where a mirrored dataset keeps its manifest, out of the way of its source's files
PROGRESS_FOLDER = ".progress"  # Holds a running job's records, until they are folded into the manifest


def manifest_header(classes: ClassSet) -> dict[str, Any]:
    return {"format": MANIFEST_FORMAT, "version": MANIFEST_VERSION, "classes": classes.to_dict()}


def read_manifest(root: Path, confine: Confine = anywhere) -> dict[str, Any] | None:
    """The manifest in `root`, or None if there is none or it is some other program's."""
    path = root / MANIFEST_NAME
    if not path.is_file():
        return None
    confine(path)
    content = path.read_bytes()
    if MANIFEST_FORMAT.encode() not in content:
        return None
    try:
        manifest = json.loads(content)
    except ValueError as error:
        raise AstadError(f"{path} is damaged ({error}). Restore it, or write the dataset again.") from error
    if not isinstance(manifest, dict) or manifest.get("format") != MANIFEST_FORMAT:
        return None
    if manifest.get("version") not in range(1, MANIFEST_VERSION + 1):
        raise AstadError(
            f"{path} has version {manifest.get('version')}, and this ASTAD reads up to {MANIFEST_VERSION}. "
            "Update ASTAD."
        )
    return manifest


def require_finished(root: Path, confine: Confine = anywhere) -> None:
    """Refuse a restyled folder whose job was cut short. It holds the first frames by name, which is no fair sample."""
    for books in (root, root / MIRROR_BOOKS):
        manifest = read_manifest(books, confine)
        if manifest and (manifest.get("missing") or (books / PROGRESS_FOLDER).exists()):
            raise AstadError(f"The job that writes {root} is unfinished. Run it again to finish it.")


def manifest_format(root: Path, confine: Confine = anywhere) -> LabelFormat | None:
    """The format of `root`'s labels, if we wrote them: each id is its own class."""
    if (manifest := read_manifest(root, confine)) is None:
        return None
    try:
        classes = ClassSet.from_dict(manifest["classes"])
    except (KeyError, TypeError, ValueError) as error:
        raise AstadError(f"{root / MANIFEST_NAME} has no valid classes. Write the dataset again.") from error
    meanings: dict[Value, int] = {index: index for index in (*range(len(classes)), UNLABELLED)}
    return LabelFormat(MANIFEST_FORMAT, classes, meanings)
