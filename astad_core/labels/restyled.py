"""The format of a folder that we wrote, whose manifest outranks whatever format was asked for."""

from pathlib import Path

from ..errors import AstadError
from ..files import file_hash
from ..frames.folders import Confine
from .formats import FORMATS, LabelFormat
from .manifest import manifest_format, read_manifest


def restyled_format(root: Path, asked_for: LabelFormat | None, confine: Confine) -> LabelFormat | None:
    """The format of `root` if we wrote it. The table of its source may be given again, but no other can apply."""
    ours = manifest_format(root, confine)
    if ours and asked_for and asked_for.name not in FORMATS and not _is_spent(asked_for, ours, root, confine):
        raise AstadError(
            f"{root} is a restyled folder, whose labels are already numbered as its manifest says, so the table "
            f"{asked_for.name} cannot apply. Read the folder with auto, or restyle its source with this table."
        )
    return ours


def _is_spent(table: LabelFormat, ours: LabelFormat, root: Path, confine: Confine) -> bool:
    """Whether the table was applied when the folder was written, or would change nothing."""
    if table.classes.names != ours.classes.names:
        return False
    manifest = read_manifest(root, confine) or {}
    return (
        table.meanings.items() <= ours.meanings.items()
        or manifest.get("label_table") == table.checksum
        or file_hash(Path(table.name)) in str(manifest.get("settings"))
    )
