"""Finding the table of classes that lies beside a dataset."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..errors import AstadError
from ..frames.folders import Confine, files_in
from ..frames.listing import spread
from ..frames.pairing import Findings
from ..frames.splits import split_of
from ..frames.words import tokens_of
from .classes import UNLABELLED
from .formats import LabelFormat, Value
from .frame_tables import EveryLabel, combined, names_in
from .table import TABLE_SUFFIXES, read_table

MAX_TABLES = 32
_SURELY_TABLE = re.compile("class|label|colou?r|palette|categor|legend|objectinfo|ontology", re.IGNORECASE)
_MAYBE_TABLE = re.compile(r"names|mapping|^config|^meta\.|^data(set)?\.", re.IGNORECASE)
_BLANKS: Sequence[Value] = (0, 255, (0, 0, 0), (224, 224, 192))  # Exporters leave these out. The last is VOC's border.


def tables_beside(
    findings: Findings, example: Path, labels: EveryLabel, confine: Confine
) -> Iterator[LabelFormat | AstadError]:
    """Each table, or why it cannot be read. Those whose paths have most in common with `example`'s come first."""
    copies = defaultdict(list)
    for path in _candidates(findings, confine):
        copies[path.name].append(path)

    def words(path: Path) -> list[str]:
        """Those of the folders above the dataset do not count, or moving it could change its table."""
        return list(filter(str.isalnum, tokens_of(Path(os.path.relpath(path, findings.listing.base)).as_posix())))

    own_words = set(words(example.parent))

    def distance(paths: list[Path]) -> int:
        return min(sum(word not in own_words for word in words(path)) for path in spread(paths, 8))

    for paths in sorted(copies.values(), key=distance)[:MAX_TABLES]:
        try:
            yield _table_from(paths, labels, confine)
        except AstadError as error:
            if _SURELY_TABLE.search(paths[0].name):
                yield error


def _candidates(findings: Findings, confine: Confine) -> list[Path]:
    """A folder that is one split shares the table in the folder above it."""
    listing = findings.listing
    of_frames = {file for link in findings.links if link.rule.companion.suffix for _, file in link.pairs}
    files = [file for file in listing.files if file.suffix in TABLE_SUFFIXES and file not in of_frames]
    paths = [listing.path(file) for file in files if _may_be_table(file.relative.rpartition("/")[2])]
    if split_of(listing.base.absolute().name):
        with suppress(AstadError, OSError):
            confine(above := listing.base.absolute().parent)
            paths += [above / name for name in files_in(above) if _may_be_table(name)]
    return paths


def _may_be_table(name: str) -> bool:
    return name.lower().endswith(TABLE_SUFFIXES) and bool(_SURELY_TABLE.search(name) or _MAYBE_TABLE.search(name))


def _table_from(copies: Sequence[Path], labels: EveryLabel, confine: Confine) -> LabelFormat:
    """Where files of one name differ, as each split's may, a label file follows the nearest one above it."""
    tables = {}
    for path in copies:
        confine(path)
        tables[path.parent] = _with_blanks(read_table(path))
    first, *others = tables.values()
    if all((other.meanings, other.classes) == (first.meanings, first.classes) for other in others):
        return first
    names = {folder: names_in(table) for folder, table in tables.items()}
    nearest = {label: next((names[up] for up in label.parents if up in names), None) for label in labels()}
    return combined(f"the files {copies[0].name}", nearest)


def _with_blanks(table: LabelFormat) -> LabelFormat:
    kinds = set(map(type, table.meanings))
    blanks = {value: UNLABELLED for value in _BLANKS if type(value) in kinds}
    return replace(table, meanings=blanks | dict(table.meanings), is_found=True)
