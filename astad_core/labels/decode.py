"""Label files to class ids."""

from contextlib import suppress
from pathlib import Path

from ..errors import AstadError
from ..frames.folders import Confine, anywhere, files_in
from ..frames.listing import spread
from ..frames.words import roles_of, words_of
from ..images import Pixels
from .classes import ClassSet
from .detect import DETECTION_FILES, evident_format, refusal
from .formats import AUTO, FORMAT_NAMES, FORMATS, LabelFormat
from .manifest import MANIFEST_FORMAT
from .meaning import decode
from .restyled import restyled_format
from .stored import StoredLabels, read_stored
from .table import TABLE_SUFFIXES, read_table


def named_format(label_format: str, confine: Confine = anywhere) -> LabelFormat | None:
    """A built-in format or a user's table. None means that the files have to tell."""
    name = label_format.strip().lower()
    if name in (AUTO, MANIFEST_FORMAT):
        return None
    if name in FORMATS:
        return FORMATS[name]
    if not name.endswith(TABLE_SUFFIXES):
        raise AstadError(
            f"{label_format!r} is not a label format. Choose {AUTO}, {', '.join(FORMAT_NAMES)}, or the path of a "
            "table (.csv, .txt, .json or .yaml)."
        )
    path = Path(label_format.strip())
    confine(path)
    return read_table(path)


def read_labels(path: Path, label_format: str = AUTO, confine: Confine = anywhere) -> tuple[Pixels, ClassSet]:
    """One label file's class ids `[H, W]`, and the classes that they index."""
    stored, chosen = read_with_format(path, label_format, confine)
    return decode(stored, chosen), chosen.classes


def read_with_format(path: Path, label_format: str, confine: Confine) -> tuple[StoredLabels, LabelFormat]:
    chosen = named_format(label_format, confine)
    confine(path)
    stored = read_stored(path)
    roots = (folder.parent for folder in path.absolute().parents if folder.name == "labels")
    ours = next(filter(None, (restyled_format(root, chosen, confine) for root in roots)), None)
    return stored, ours or chosen or evident_format([stored]) or _format_among_others(stored, confine)


def _format_among_others(stored: StoredLabels, confine: Confine) -> LabelFormat:
    """One frame may show too little of a street. In a folder of labels, the others can speak for it."""
    folder, others = stored.path.absolute().parent, []
    if "label" in roles_of(words_of(folder.name)):
        for name in spread([name for name in files_in(folder) if name.endswith(stored.path.suffix)], DETECTION_FILES):
            with suppress(AstadError):
                confine(folder / name)
                others.append(read_stored(folder / name))
    if evident := evident_format([stored, *others]):
        return evident
    raise AstadError(refusal([stored], stored.path))
