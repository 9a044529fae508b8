"""Learning from a few examples how the name of a picture turns into the name of a file that belongs to it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import chain

from ..images import IMAGE_SUFFIXES
from .listing import File
from .patterns import Pattern
from .words import role_of, roles_of, tokens_of, words_of

MAX_CANDIDATES = 32
UNNAMED_COST = 4  # In words: leftImg8bit/ is a likelier home for pictures than backup/.
_DIGIT_IN_WORD = re.compile(r"(?<=[a-zA-Z])\d(?=[a-zA-Z])")  # As in leftImg8bit
_LOOSE_SEPARATORS = re.compile(r"(?:^|(?<=/))(?:[^\w/]|_)+$")  # With which a random name may start or end

_Numbers = tuple[str, ...]


@dataclass(frozen=True)
class Rule:
    """A picture and its companion are the files for which the stars of the two patterns stand for the same."""

    picture: Pattern
    companion: Pattern
    picture_marks: tuple[str, ...] = field(compare=False)  # The words and numbers in each pattern, sorted
    companion_marks: tuple[str, ...] = field(compare=False)
    picture_folders: tuple[str, ...] = field(compare=False)  # The folded folder names that the pattern spells out
    is_weak: bool = field(default=False, compare=False)  # One pair alone would be a coincidence.

    @classmethod
    def stated(cls, picture: Pattern, companion: Pattern) -> "Rule":
        folders = tuple(name for name in "*".join(picture.pieces).split("/")[:-1] if "*" not in name)
        return cls(picture, companion, _marks(picture), _marks(companion), folders)

    @property
    def size(self) -> int:
        return len(self.picture_marks) + len(self.companion_marks)

    def narrows(self, simpler: "Rule") -> bool:
        """Whether its companions are some of `simpler`'s, picked by words that say nothing of their kind."""
        own, theirs = Counter(self.companion_marks), Counter(simpler.companion_marks)
        suffixes = {
            "" if rule.companion.suffix in IMAGE_SUFFIXES else rule.companion.suffix for rule in (self, simpler)
        }
        return len(suffixes) == 1 and theirs <= own and not roles_of(own - theirs)

    def overreaches(self, simpler: "Rule") -> bool:
        """Whether this also drops what tells frames apart, as `rgb/left/*` with `seg/rear/*` does beside `rgb/*`."""
        own, theirs = Counter(self.picture_marks), Counter(simpler.picture_marks)
        drops_more = len(self.companion_marks) > len(simpler.companion_marks)
        return self.narrows(simpler) and (theirs < own or (drops_more and not own <= theirs))


class Pictures:
    """An index that finds the pictures whose paths are nearest to a file's."""

    def __init__(self, pictures: Sequence[File]) -> None:
        self._by_numbers: dict[_Numbers, list[File]] = defaultdict(list)
        self._by_token: dict[int, dict[str, list[File]]] = {}
        for picture in pictures:
            self._by_numbers[_numbers(picture)].append(picture)

    def rules_for(self, companion: File) -> list[Rule]:
        """The least changes that turn some picture's path into this one.

        The numbers in their names must agree. Failing that, the longest must, as in 0001_cam0 and 0001_seg.
        """
        numbers = _numbers(companion)
        alike = self._by_numbers.get(numbers)
        found = self._nearest(alike or self._by_longest_number.get(_longest_number(companion), []), companion)
        rules = [rule for picture in found if (rule := _rule(picture, companion))]
        least = min(map(_cost, rules), default=None)
        return [rule if alike else replace(rule, is_weak=True) for rule in rules if _cost(rule) == least]

    @cached_property
    def _by_longest_number(self) -> dict[str | None, list[File]]:
        index = defaultdict(list)
        for picture in chain.from_iterable(found for numbers, found in self._by_numbers.items() if numbers):
            index[_longest_number(picture)].append(picture)
        return index

    def _nearest(self, pictures: list[File], companion: File) -> list[File]:
        """From one of the index's own lists, a few that share the companion's rarest tokens."""
        if len(pictures) <= MAX_CANDIDATES:
            return pictures
        if id(pictures) not in self._by_token:
            self._by_token[id(pictures)] = defaultdict(list)
            for picture in pictures:
                for token in _token_set(picture):
                    self._by_token[id(pictures)][token].append(picture)
        holders = [self._by_token[id(pictures)].get(token, []) for token in sorted(_token_set(companion))]
        found, *wider = sorted(filter(None, holders), key=len) or [[]]
        for token_holders in wider:
            if len(found) > MAX_CANDIDATES and len(token_holders) < len(pictures):
                found = sorted(set(found).intersection(token_holders), key=lambda file: file.relative) or found
        return found[:MAX_CANDIDATES]


def _longest_number(file: File) -> str | None:
    longest = max(re.findall(r"\d+", file.stem), key=len, default=None)
    return longest and longest.lstrip("0")


def _numbers(file: File) -> _Numbers:
    return tuple(number.lstrip("0") for number in re.findall(r"\d+", _DIGIT_IN_WORD.sub("", file.stem)))


def _token_set(file: File) -> set[str]:
    return {token.lstrip("0") for token in tokens_of(file.spelling) if token.isalnum()}


def _cost(rule: Rule) -> tuple[int, bool, bool]:
    """Dropping a word that says nothing of pictures counts double. Labels belong to the left camera of a pair."""
    unexplained = sum(not role_of(mark) and mark not in ("8", "bit") for mark in rule.picture_marks)
    unnamed = bool(rule.picture_marks) and "picture" not in roles_of(rule.picture_marks)
    marks = rule.picture_marks
    return rule.size + unexplained + UNNAMED_COST * unnamed, "right" in marks, "images" not in marks


def _rule(picture: File, companion: File) -> Rule | None:
    """What the two paths share becomes stars. Folders are matched with folders, and names with names."""
    paths = [tokens_of(file.spelling) for file in (picture, companion)]
    starts = [len(tokens_of(file.folder)) for file in (picture, companion)]
    in_folders = list(_shared_runs(paths, [range(start) for start in starts]))
    in_stems = list(_shared_runs(paths, [range(start, len(path)) for start, path in zip(starts, paths, strict=True)]))
    if not (runs := in_folders + in_stems):
        return None
    pieces = [_pieces(path, [run[side] for run in runs]) for side, path in enumerate(paths)]
    suffix = "" if companion.is_image and pieces[0] != pieces[1] else companion.suffix or "."
    ours, theirs = _pattern(pieces[0], "", picture), _pattern(pieces[1], suffix, companion)
    starred = {index for run in runs for index in run[0]}
    marked = [
        paths[0][:index].count("/") for index in range(starts[0]) if index not in starred and paths[0][index] != "/"
    ]
    folders = tuple(picture.text.split("/")[depth] for depth in sorted(set(marked)))
    stem_words = [set(words_of(file.stem)) for file in (picture, companion)]
    renamed = not in_stems or (stem_words[0] - stem_words[1] and stem_words[1] - stem_words[0])
    is_weak = bool(renamed) and not roles_of(stem_words[0] ^ stem_words[1])
    return Rule(ours, theirs, _marks(ours), _marks(theirs), folders, is_weak)


def _shared_runs(paths: list[list[str]], parts: list[range]) -> Iterator[tuple[range, range]]:
    """Where each run of words and numbers that both paths have lies in each."""
    places = [[index for index in part if path[index].isalnum()] for path, part in zip(paths, parts, strict=True)]
    first, second = ([path[index].lstrip("0") for index in found] for path, found in zip(paths, places, strict=True))
    for a, b, length in SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()[:-1]:
        yield range(places[0][a], places[0][a + length - 1] + 1), range(places[1][b], places[1][b + length - 1] + 1)


def _pieces(path: list[str], runs: list[range]) -> tuple[str, ...]:
    """The text around the runs. Runs with only separators between them are one star."""
    ends, starts = [0, *(run.stop for run in runs)], [*(run.start for run in runs), len(path)]
    first, *middle, last = ("".join(path[end:start]) for end, start in zip(ends, starts, strict=True))
    pieces = (first, *(piece for piece in middle if any(map(str.isalnum, piece))), last)
    return tuple(_LOOSE_SEPARATORS.sub("", piece) for piece in pieces)


def _pattern(pieces: tuple[str, ...], suffix: str, example: File) -> Pattern:
    """It is shown in the example's own letter case."""
    shown = [found[0] if (found := re.search(re.escape(p), example.spelling, re.IGNORECASE)) else p for p in pieces]
    return Pattern(pieces, suffix, "*".join(shown))


def _marks(pattern: Pattern) -> tuple[str, ...]:
    return tuple(sorted(filter(str.isalnum, tokens_of(pattern.spelling))))
