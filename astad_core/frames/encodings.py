"""Which of the files that belong to the pictures may be their labels."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from ..errors import AstadError
from .links import Link
from .listing import File
from .rules import Rule
from .words import roles_of, words_of

HOW_TO_STATE = "Say which files are meant with the patterns `pictures` and `labels`"
_COLORED = re.compile("colou?r.*|rgb")
_PARTIAL = frozenset({"coarse", "gtcoarse", "drivable", "lane"})


class Standing(IntEnum):
    NAMED = 0  # Their names say that they are labels.
    UNNAMED = 1  # They only look like labels.
    INSTANCES = 2  # CARLA's instance camera holds the classes too.


@dataclass(frozen=True)
class Encoding:
    """One kind of label file. A folder may hold several, such as `_labelIds` and `_color`, which are never mixed."""

    links: Sequence[Link]
    pairs: Sequence[tuple[File, File, Rule]]
    standing: Standing
    rivals: tuple[Rule, Rule] | None = None  # Two sets of pictures with an equal claim to these labels

    @property
    def rank(self) -> tuple[int, ...]:
        """Lower is likelier to be the labels that the dataset's makers meant."""
        marks, example = self.links[0].rule.companion_marks, self.pairs[0][1]
        colored = any(map(_COLORED.fullmatch, (*marks, *words_of(example.folder.rpartition("/")[2]))))
        says_label = any(mark.startswith("label") for mark in marks)
        return self.standing, colored, -len(self.pairs), not says_label, len(marks)

    def __str__(self) -> str:
        return describe([str(link.rule.companion) for link in self.links])

    def require_one_claim(self) -> None:
        if self.rivals:
            first, second = (rule.picture for rule in self.rivals)
            raise AstadError(f"The labels {self} could belong to {first} or to {second}. {HOW_TO_STATE}.")


def describe(texts: Sequence[str], limit: int = 3) -> str:
    texts = list(dict.fromkeys(texts))
    return ", ".join(texts[:limit]) + (f" and {len(texts) - limit:,} more" if len(texts) > limit else "")


def encodings(links: Sequence[Link], maps: frozenset[File], stated: bool) -> list[Encoding]:
    """The likeliest first. Where the user has `stated` which files are labels, every link leads to some."""
    standings = [(link, Standing.NAMED if stated else _standing(link, maps)) for link in links]
    best = min((standing for _, standing in standings if standing is not None), default=None)
    if best is None:
        return []
    kinds = defaultdict(list)
    for link in (link for link, standing in standings if standing == best):
        kinds[frozenset(link.rule.companion_marks), link.rule.companion.suffix].append(link)
    parts = sorted((_merged(kind, best) for kind in kinds.values()), key=lambda part: (part.rank, str(part)))
    folders = [{picture.folder for picture, _, _ in part.pairs} for part in parts]
    wholes: dict[tuple[int, ...], Encoding] = {}
    for index in range(min(len(parts), 8)):
        members = sorted(_completed(index, folders))
        links = [link for member in (index, *members) for link in parts[member].links]
        wholes.setdefault(tuple(members), parts[index] if len(members) == 1 else _merged(links, best))
    fullest = max(len(whole.pairs) for whole in wholes.values())
    return sorted((whole for whole in wholes.values() if len(whole.pairs) >= fullest / 2), key=lambda w: w.rank)


def _standing(link: Link, maps: frozenset[File]) -> Standing | None:
    marks, example = link.rule.companion_marks, link.pairs[0][1]
    roles = roles_of(marks)
    if not example.is_image or "other" in roles:
        return None
    if roles >= {"label"} and "instance" not in roles and _PARTIAL.isdisjoint(marks):
        return Standing.NAMED
    if example not in maps:
        return None
    return Standing.INSTANCES if "instance" in roles else Standing.UNNAMED


def _completed(first: int, folders: Sequence[set[str]]) -> Iterator[int]:
    """A kind of labels, and the kinds that serve only folders which it does not reach."""
    reached: set[str] = set()
    for index in (first, *range(len(folders))):
        if reached.isdisjoint(folders[index]):
            reached |= folders[index]
            yield index


def _merged(links: Sequence[Link], standing: Standing) -> Encoding:
    """Each label file goes to the first rule that claims it: the one with the most pairs, or else the simplest."""
    owners: dict[File, tuple[File, Link]] = {}
    pairs, used, rivals = [], [], None
    for link in sorted(links, key=lambda link: (-len(link.pairs), link.rule.size)):
        fresh = [(picture, label, link.rule) for picture, label in link.pairs if label not in owners]
        if fresh:
            pairs += fresh
            used.append(link)
            owners |= {label: (picture, link) for picture, label, _ in fresh}
        else:
            picture, label = link.pairs[0]
            other, owner = owners[label]
            if other.text != picture.text and (len(owner.pairs), owner.rule.size) == (len(link.pairs), link.rule.size):
                rivals = (owner.rule, link.rule)
    return Encoding(used, pairs, standing, rivals)
