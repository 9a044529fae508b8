"""Work out which of a folder's files are pictures, which are label maps, and how their names correspond.

A few files of each kind are looked at (`sorting`), examples give rules for their names (`rules`), the rules are applied
to every file (`links`), and those that lead to maps are the possible `encodings`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import AstadError
from .encodings import HOW_TO_STATE, Encoding, describe, encodings
from .folders import Confine
from .links import Link, Linker
from .listing import File, Listing, listing_of, listings_around, spread
from .patterns import Pattern
from .rules import Rule
from .sorting import Sorting, sort_files

# Cityscapes' test labels are blanks, and ACDC's references were taken in other weather.
_WITHHELD = re.compile(r"(^|/)(gtfine/test|gt/[^/]+/[a-z]+_ref)/")


@dataclass(frozen=True)
class Findings:
    """All that the names and a glance at the pixels tell. The labels' format decides among the `encodings`."""

    listing: Listing
    pictures: Sequence[File]
    links: Sequence[Link]
    encodings: Sequence[Encoding]
    is_sure: bool  # Of its pictures

    def no_labels(self) -> AstadError:
        """The error for a caller that needs labels."""
        pictures = set(self.pictures)
        others = [file.relative for file in self.listing.files if file.is_image and file not in pictures]
        found = describe([file.relative for file in self.pictures], 2) or "none"
        return AstadError(
            f"{self.listing.base} is not a labelled dataset: no picture has a label map of the same name. "
            f"Pictures: {found}. Other images: {describe(others, 2) or 'none'}. {HOW_TO_STATE}, "
            "such as rgb/*.jpg and seg/*_mask.png. Pictures that have none are restyled with `mirror`, after setting "
            "unlabelled on ASTAD Open Dataset if a workflow does it."
        )


def find_frames(root: Path, confine: Confine, pictures: str = "", labels: str = "") -> Findings:
    """`root` is a dataset, or a folder inside one's pictures or labels. The two patterns are relative to it."""
    patterns = [Pattern.parse(text) if text.strip() else None for text in (pictures, labels)]
    own = _findings(listing_of(root, confine), confine, *patterns)
    if (own.encodings and own.is_sure) or any(patterns):
        return own
    around = (_findings(listing, confine, None, None) for listing in listings_around(root, confine))
    return next((findings for findings in around if findings.encodings), own)


def _findings(listing: Listing, confine: Confine, pictures: Pattern | None, labels: Pattern | None) -> Findings:
    sorting = sort_files(listing, confine)
    stated_labels = set(_matching(listing, labels)) if labels else set()
    if pictures or labels:
        stated = _matching(listing, pictures) if pictures else sorting.pictures
        if pictures and labels and len(str(pictures)) > len(str(labels)):  # The longer pattern is the exception.
            stated_labels.difference_update(stated)
        sorting = _with_pictures(sorting, [file for file in stated if file not in stated_labels])
    linker = Linker(listing.files, sorting, only_pictures=bool(pictures))
    links = linker.learn()

    candidates = links
    if labels:
        direct = [linker.apply(Rule.stated(pictures, labels))] if pictures else []
        candidates = _narrowed(direct, stated_labels) or _narrowed(links, stated_labels)
    asked_for = _WITHHELD.search(listing.inside.lower()) or re.search(r"/(test|[a-z]+_ref)/", listing.inside.lower())
    wanted = {
        companion
        for link in candidates
        for picture, companion in link.pairs
        if (picture.relative.startswith(listing.inside) or companion.relative.startswith(listing.inside))
        and (asked_for or not _WITHHELD.search(companion.text))
    }
    found = encodings(_narrowed(candidates, wanted), sorting.maps, stated=bool(labels))
    return Findings(listing, sorting.pictures, links, found, sorting.is_sure)


def _matching(listing: Listing, pattern: Pattern) -> list[File]:
    if not (found := [file for file in listing.files if pattern.key(file)]):
        examples = describe([file.relative for file in spread([f for f in listing.files if f.is_image], 3)]) or "none"
        raise AstadError(f"No image in {listing.base} matches {pattern}. Start from that folder. It holds {examples}.")
    return found


def _with_pictures(sorting: Sorting, pictures: Sequence[File]) -> Sorting:
    chosen = set(pictures)
    rest = [[file for file in group if file not in chosen] for group in (*sorting.rest, sorting.pictures)]
    return replace(sorting, pictures=pictures, rest=rest)


def _narrowed(links: Sequence[Link], companions: set[File]) -> list[Link]:
    narrowed = (Link(link.rule, [pair for pair in link.pairs if pair[1] in companions]) for link in links)
    return [link for link in narrowed if link.pairs]
