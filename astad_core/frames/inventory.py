"""A dataset's frames, and an account of every other file in it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..errors import AstadError
from .encodings import Encoding, describe
from .folders import Confine, split_suffix
from .frame import Frame
from .links import Link
from .listing import File, Listing
from .pairing import Findings
from .patterns import Pattern
from .splits import listed_splits, split_of
from .words import fold, role_of, words_of


@dataclass(frozen=True)
class Inventory:
    frames: Sequence[Frame]  # Sorted by name
    orphan_images: Sequence[Path]
    orphan_labels: Sequence[Path]
    folders: Sequence[Path]  # The outermost that hold the frames' files
    summary: Sequence[str]  # Its counts add up to the number of files.


def take_inventory(findings: Findings, encoding: Encoding | None, unlabelled_too: bool, confine: Confine) -> Inventory:
    """With `unlabelled_too`, every picture is a frame."""
    listing = findings.listing
    pairs, links = (encoding.pairs, encoding.links) if encoding else ((), ())
    labels = _unique_labels(listing, ((picture, label) for picture, label, _ in pairs))
    inside = {file for file in listing.files if file.relative.startswith(listing.inside)}
    taken = {*labels, *labels.values()}
    unpaired = [file for file in findings.pictures if file in inside and file not in taken]
    pictures = [*labels, *unpaired] if unlabelled_too else list(labels)
    if not pictures:
        raise AstadError(f"{listing.base} holds no camera pictures. If it does, name them with the pattern `pictures`.")

    others: dict[File, dict[File, None]] = defaultdict(dict)
    kinds, framed = [], set(pictures)
    for link in findings.links:
        for picture, companion in link.pairs:
            if picture in framed and companion not in taken and companion not in framed:
                others[picture][companion] = None
                kinds.append(link.rule.companion)
    belonging = {file for files in others.values() for file in files}
    unpaired = [] if unlabelled_too else [file for file in unpaired if file not in belonging]

    names = _names(listing, pictures, links)
    splits = _splits(listing, pictures, labels, confine)
    path = listing.path
    frames = [
        Frame(
            names[p], path(p), path(labels[p]) if p in labels else None, tuple(map(path, others.get(p, ()))), splits[p]
        )
        for p in pictures
    ]

    patterns = [link.rule.picture for link in links]
    has_test = "test" in splits.values()
    orphans = [f for f in _matching(unpaired, patterns) if has_test or split_of(f.folder) != "test"]
    linked = {companion for link in findings.links for _, companion in link.pairs}
    accounted = taken | framed | belonging | set(unpaired)
    rest = [file for file in listing.files if file in inside and file not in accounted]
    strays = _matching([file for file in rest if file not in linked], [link.rule.companion for link in links])
    rest, spare = _without(rest, strays), _without(unpaired, orphans)
    counts = [
        ("Pictures", len(pictures), _typed(patterns, pictures) or describe(_places(pictures))),
        ("Label maps", len(labels), _typed([link.rule.companion for link in links], labels.values())),
        ("Files that go with them", len(belonging), describe(list(map(str, dict.fromkeys(kinds))), 6)),
        ("Pictures that lack their label map", len(orphans), describe(_places(orphans))),
        ("Label maps that lack their picture", len(strays), describe(_places(strays))),
        ("Pictures outside the labelled set", len(spare), describe(_places(spare))),
        ("Other files", len(rest), describe(_places(rest), 6)),
    ]
    tops = {file.relative.partition("/")[0] if "/" in file.relative else "" for file in (*pictures, *labels.values())}
    return Inventory(
        sorted(frames, key=lambda frame: frame.name),
        list(map(path, orphans)),
        list(map(path, strays)),
        [listing.base / top for top in sorted(tops)],
        [f"{title}: {count:,} ({which})" for title, count, which in counts if count],
    )


def _unique_labels(listing: Listing, pairs: Iterable[tuple[File, File]]) -> dict[File, File]:
    labels: dict[File, File] = {}
    pictures: dict[File, File] = {}
    for picture, label in pairs:
        for first, second in (
            (labels.setdefault(picture, label), label),
            (pictures.setdefault(label, picture), picture),
        ):
            if first is not second:
                raise _same_frame(listing, first, second)
    return labels


def _same_frame(listing: Listing, first: File, second: File) -> AstadError:
    return AstadError(
        f"{listing.path(first)} and {listing.path(second)} would be the same frame. Rename or remove one."
    )


def _names(listing: Listing, pictures: Sequence[File], links: Sequence[Link]) -> dict[File, str]:
    """Each path without the folders that only say "pictures", unless those tell frames apart."""
    spelled = {folder for link in links for folder in link.rule.picture_folders}
    folders = {picture.folder for picture in pictures}
    everywhere = set.intersection(*(set(fold(folder).split("/")) for folder in folders))

    def is_dropped(name: str) -> bool:
        says_pictures = {role_of(word) for word in words_of(name)} == {"picture"} and name.isalpha()
        return fold(name) in spelled and (says_pictures or fold(name) in everywhere) if spelled else says_pictures

    @cache
    def prefix(folder: str) -> str:
        kept, dropped = [], Counter[str]()
        for name in filter(None, folder.split("/")):
            if is_dropped(name) and not dropped[fold(name)]:
                dropped[fold(name)] += 1
            else:
                kept.append(f"{name}/")
        return "".join(kept)

    paths = {picture: split_suffix(picture.relative)[0] for picture in pictures}
    names = {picture: prefix(picture.folder) + path.rpartition("/")[2] for picture, path in paths.items()}
    if len(set(map(fold, names.values()))) == len(names):
        return names
    seen: dict[str, File] = {}
    for picture, path in paths.items():
        if (first := seen.setdefault(fold(path), picture)) is not picture:
            raise _same_frame(listing, first, picture)
    return paths


def _splits(listing: Listing, pictures: Sequence[File], labels: dict[File, File], confine: Confine) -> dict[File, str]:
    splits = {p: split_of(p.folder) or (split_of(labels[p].folder) if p in labels else "") for p in pictures}
    if any(splits.values()) or len(stems := {picture.stem for picture in pictures}) < len(pictures):
        return splits
    listed = listed_splits(listing, stems, confine)
    return {picture: listed.get(picture.stem, "") for picture in pictures}


def _matching(files: Sequence[File], patterns: Sequence[Pattern]) -> list[File]:
    return [file for file in files if any(pattern.key(file) for pattern in patterns)]


def _without(files: Sequence[File], removed: Sequence[File]) -> list[File]:
    gone = set(removed)
    return [file for file in files if file not in gone]


def _typed(patterns: Sequence[Pattern], files: Iterable[File]) -> str:
    """For a summary: the patterns, with the files' extension if they share one."""
    suffixes = {file.suffix for file in files}
    suffix = suffixes.pop() if len(suffixes) == 1 else ".*"
    return describe([pattern.spelling + suffix for pattern in patterns])


def _places(files: Sequence[File]) -> list[str]:
    """For a summary: `folder/*.png` for each folder and type, or the name of a file that is alone."""
    groups = defaultdict(list)
    for file in files:
        groups[file.folder, file.suffix].append(file.relative)
    return [names[0] if len(names) == 1 else f"{folder}/*{end}".lstrip("/") for (folder, end), names in groups.items()]
