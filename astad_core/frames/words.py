"""The words of a path, and what some of them hint about a file."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

Role = Literal["picture", "label", "instance", "other"]

_TOKEN = re.compile(r"(?:train|val|test)(?=ann|lab|mask)|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+|\d+|.", re.DOTALL)
_ROLES: dict[Role, re.Pattern[str]] = {
    "picture": re.compile(r"images?|imgs?|rgba?|cam|cameras?|photos?|pictures?|jpeg|(?:left|camera)(?:img|rgb)"),
    "label": re.compile(
        r"label.*|gt(?:fine|coarse)?|masks?|(?:sem|camera)?seg|sem|ss|semantics?|.*segmentations?|segmaps?"
        r"|class(?:es|gt)?|cls|ann|annot(?:ations?)?"
    ),
    "instance": re.compile(r"instance.*|inst?|insseg|objects?|panoptic"),
    "other": re.compile(
        r"depths?|disp|disparity|distance|normals?|.*flow|motion|albedo|confidence|inv|lidar|edges?|parts"
        r"|previews?|vis|viz|visuali[sz]\w+|overlays?|thumb(?:nail)?s?|debug|annotated|bbox(?:es)?|boxes"
    ),
}


def fold(text: str) -> str:
    """Names are compared in one letter case and one Unicode form."""
    return unicodedata.normalize("NFC", text).casefold()


def tokens_of(text: str) -> list[str]:
    """Folded words, numbers and the single characters between them: "gt", "fine", "_", "8"."""
    return [token.casefold() for token in _TOKEN.findall(unicodedata.normalize("NFC", text))]


@lru_cache(maxsize=4096)
def words_of(text: str) -> tuple[str, ...]:
    return tuple(filter(str.isalpha, tokens_of(text)))


@lru_cache(maxsize=4096)
def role_of(word: str) -> Role | None:
    return next((role for role, pattern in _ROLES.items() if pattern.fullmatch(word)), None)


def roles_of(words: Iterable[str]) -> set[Role]:
    return {role for word in words if (role := role_of(word))}
