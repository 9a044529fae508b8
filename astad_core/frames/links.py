"""Applying rules to all the files, in time that grows as their number does."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from .listing import File, spread
from .patterns import Pattern
from .rules import Pictures, Rule
from .sorting import Sorting

EXAMPLES_PER_GROUP = 4
MAX_EXAMPLES = 256
MAX_RULES = 128
ROUNDS = 8

_Keyed = dict[str, list[File]]


@dataclass(frozen=True)
class Link:
    """A rule, and the pictures and companions that it joins."""

    rule: Rule
    pairs: Sequence[tuple[File, File]]


class Linker:
    """`only_pictures` holds where the user has said which files are pictures."""

    def __init__(self, files: Sequence[File], sorting: Sorting, only_pictures: bool) -> None:
        self._files, self._sorting, self._only_pictures = files, sorting, only_pictures
        self._pictures = set(sorting.pictures)
        self._keyed_pictures: dict[Pattern, _Keyed] = {}

    def learn(self) -> list[Link]:
        """Every way in which files belong to pictures. Each round takes its examples from what is still left over."""
        index, links = Pictures(self._sorting.pictures), list[Link]()
        tried: set[Rule] = set()
        settled: set[File] = set()
        for _ in range(ROUNDS):
            groups = [[file for file in group if file not in settled] for group in self._sorting.rest]
            examples = spread([file for group in groups for file in spread(group, EXAMPLES_PER_GROUP)], MAX_EXAMPLES)
            proposals = [(rule, example) for example in examples for rule in index.rules_for(example)]
            size_of: dict[File, int] = {}
            for rule, example in sorted(proposals, key=lambda proposal: proposal[0].size):
                explained = size_of.get(example, rule.size) < rule.size
                if rule in tried or len(tried) >= MAX_RULES or explained or _overreaches(rule, links):
                    continue
                tried.add(rule)
                if len((link := self.apply(rule)).pairs) > rule.is_weak:
                    links.append(link)
                    size_of = {companion: rule.size for _, companion in link.pairs} | size_of
            settled.update(size_of, examples)
        return [link for link in links if not _overreaches(link.rule, links) and not _is_by_chance(link, links)]

    def apply(self, rule: Rule) -> Link:
        """A pattern with words of its own may claim files that were sorted otherwise, such as a black frame."""
        if rule.picture not in self._keyed_pictures:
            claims = bool(rule.picture_marks) and not self._only_pictures
            found = self._files if claims else self._sorting.pictures
            self._keyed_pictures[rule.picture] = _keyed(found, rule.picture, self._pictures.__contains__)
        pictures = self._keyed_pictures[rule.picture]
        found = self._files if rule.companion_marks else [file for file in self._files if file not in self._pictures]
        companions = _keyed(found, rule.companion, lambda file: file not in self._pictures)
        return Link(
            rule,
            [
                (picture, companion)
                for ours, theirs in _joined(pictures, companions)
                for picture in ours
                for companion in theirs
                if picture is not companion and (picture in self._pictures or companion not in self._pictures)
            ],
        )


def _overreaches(rule: Rule, links: Sequence[Link]) -> bool:
    return any(rule.overreaches(link.rule) for link in links)


def _is_by_chance(link: Link, links: Sequence[Link]) -> bool:
    """`labels/night/1` may have lost its picture, and is then no second kind of labels for `images/1`."""
    return any(
        link.rule.picture_marks == other.rule.picture_marks
        and len(link.rule.companion_marks) > len(other.rule.companion_marks) > 0
        and len(link.pairs) < len(other.pairs)
        and link.rule.narrows(other.rule)
        for other in links
    )


def _keyed(files: Sequence[File], pattern: Pattern, is_preferred: Callable[[File], bool]) -> _Keyed:
    keyed: _Keyed = {}
    for file in files:
        if key := pattern.key(file):
            if rivals := keyed.get(key):
                keyed[key] = list(filter(is_preferred, [*rivals, file])) or [*rivals, file]
            else:
                keyed[key] = [file]
    return keyed


def _joined(pictures: _Keyed, companions: _Keyed) -> Iterator[tuple[list[File], list[File]]]:
    """Equal keys, and then those left over that differ only in leading zeros."""
    spare = {_unpadded(key): key for key in companions if key not in pictures}
    for key, found in pictures.items():
        if partners := companions.get(key) or (spare and companions.get(spare.pop(_unpadded(key), ""))):
            yield found, partners


def _unpadded(key: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", key)
