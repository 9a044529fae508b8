"""Settle which of a dataset's encodings is read, and in what format."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from ..errors import AstadError
from ..frames.encodings import HOW_TO_STATE, Encoding
from ..frames.folders import Confine
from ..frames.listing import spread
from ..frames.pairing import Findings
from .beside import tables_beside
from .classes import CITYSCAPES, UNLABELLED
from .detect import DETECTION_FILES, evident_format, is_evident, mostly_fits, refusal
from .formats import LabelFormat
from .frame_tables import exporter_format, names_in
from .meaning import HOW_TO_SET, MisfitError, classes_of, decode, values_for
from .restyled import restyled_format
from .stored import StoredLabels, read_stored
from .table_rows import fold


class _Sample:
    """A spread of an encoding's files. Damaged ones are set aside, to fail as single frames."""

    def __init__(self, findings: Findings, encoding: Encoding, confine: Confine) -> None:
        self.encoding, self._listing, self._confine = encoding, findings.listing, confine
        self._labels = [label for _, label, _ in sorted(encoding.pairs, key=lambda pair: pair[0].relative)]
        self.unreadable: list[AstadError] = []

    def every_path(self) -> list[Path]:
        return list(map(self._listing.path, self._labels))

    @cached_property
    def files(self) -> list[StoredLabels]:
        files = []
        for path in map(self._listing.path, spread(self._labels, DETECTION_FILES)):
            self._confine(path)
            try:
                files.append(read_stored(path))
            except AstadError as error:
                self.unreadable.append(error)
        return files


def settle(findings: Findings, asked_for: LabelFormat | None, confine: Confine) -> tuple[Encoding, LabelFormat]:
    """With a format, the encoding that is most surely in it. Without, the first whose format is certain."""
    samples = [_Sample(findings, encoding, confine) for encoding in findings.encodings]
    if known := _restyled(findings, asked_for, confine) or asked_for:
        chosen = known
        best = samples[0] if len(samples) == 1 else max(samples, key=lambda sample: _certainty(sample, chosen))
    else:
        best, chosen = _detected(samples, findings, confine)
    best.encoding.require_one_claim()
    for other in samples:
        if other is not best and other.encoding.rank == best.encoding.rank and _disagree(best, other, chosen):
            raise AstadError(f"Both {best.encoding} and {other.encoding} could be the labels. {HOW_TO_STATE}.")
    return best.encoding, chosen


class UnsettledError(AstadError):
    """The files do not tell their format."""


def _restyled(findings: Findings, asked_for: LabelFormat | None, confine: Confine) -> LabelFormat | None:
    folders = {f"/{label.folder}/" for _, label, _ in findings.encodings[0].pairs}
    roots = sorted({folder.partition("/labels/")[0] if "/labels/" in folder else "" for folder in folders})
    first, *others = (restyled_format(findings.listing.base / root[1:], asked_for, confine) for root in roots)
    if any(other != first for other in others):
        raise AstadError(f"The folders in {findings.listing.base} have different classes or origins. Name one of them.")
    return first


def _certainty(sample: _Sample, label_format: LabelFormat) -> tuple[bool, bool]:
    return is_evident(sample.files, label_format), mostly_fits(sample.files, label_format)


def _detected(samples: Sequence[_Sample], findings: Findings, confine: Confine) -> tuple[_Sample, LabelFormat]:
    refusals = []
    for sample in samples:
        try:
            return sample, _format_of(sample, findings, confine)
        except UnsettledError as error:
            refusals.append(error)
    raise refusals[0]


def _format_of(sample: _Sample, findings: Findings, confine: Confine) -> LabelFormat:
    if not sample.files:
        raise UnsettledError(str(sample.unreadable[0]))
    if exported := exporter_format([stored.path for stored in sample.files], sample.every_path, confine):
        return exported
    evident, complaints = evident_format(sample.files), []
    for table in tables_beside(findings, sample.files[0].path, sample.every_path, confine):
        if complaint := table if isinstance(table, AstadError) else _misfit(sample.files, table):
            complaints.append(complaint)
        elif isinstance(table, LabelFormat):
            return _preferred(table, evident, sample.files)
    if evident:
        return evident
    note = f"\nA table beside the labels was passed over: {complaints[0]}" if complaints else ""
    raise UnsettledError(refusal(sample.files, findings.listing.base) + note)


def _misfit(files: Sequence[StoredLabels], table: LabelFormat) -> AstadError | None:
    """One value outside the table rules it out: a list of names may be meant to count from 1."""
    try:
        labelled = [set(classes_of(stored, table)) != {UNLABELLED} for stored in files]
    except MisfitError as error:
        return error
    return None if any(labelled) else AstadError(f"{table.name} names nothing that the labels hold.")


def _preferred(table: LabelFormat, evident: LabelFormat | None, files: Sequence[StoredLabels]) -> LabelFormat:
    """A known dataset's own table only repeats its format, which also maps it to the classes of Cityscapes."""
    if evident is None:
        return table
    ours, theirs = names_in(evident), names_in(table)
    known = set(map(fold, (*CITYSCAPES.names, *evident.classes.names)))
    readings = {
        (fold(ours.get(value, "")), fold(theirs.get(their_value, "")))
        for stored in files
        for value, their_value in zip(values_for(stored, evident), values_for(stored, table), strict=True)
    }
    votes = [our_name == their_name for our_name, their_name in readings if {our_name, their_name} <= known]
    own_things = any(our_name == "road" and "road" not in their_name for our_name, their_name in readings)
    if votes and all(votes) and (not own_things or len(votes) > 2):
        return evident
    if not files[0].ids:  # Anyone may borrow Cityscapes' colours.
        return table
    raise AstadError(
        f"{files[0].path} looks like {evident.name}, but {table.name} gives it other classes. "
        f"{HOW_TO_SET} to one of the two."
    )


def _disagree(first: _Sample, second: _Sample, label_format: LabelFormat) -> bool:
    """Whether both are as surely in the format, and yet give other classes."""
    if not first.files or _certainty(first, label_format) != _certainty(second, label_format):
        return False
    try:
        pairs = zip(first.files, second.files, strict=False)
        return not all(np.array_equal(decode(a, label_format), decode(b, label_format)) for a, b in pairs)
    except MisfitError:
        return False
