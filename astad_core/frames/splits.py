"""Which split a frame belongs to."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache

from .folders import Confine, split_suffix
from .listing import Listing
from .words import role_of, words_of

_SPLIT = re.compile(r"(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?:\d{4})?(?![0-9])(.*)", re.I | re.S)


@lru_cache(maxsize=4096)
def split_of(folder: str) -> str:
    """The split that the outermost such folder in a path stands for: "train", "val", "test" or ""."""
    for name in folder.split("/"):
        if (match := _SPLIT.fullmatch(name)) and not re.search(r"\d", rest := match[4]):
            words = words_of(rest)
            if all(role_of(word) or word in ("set", "extra") for word in words):
                return "".join(match.groups("")[:3]).lower()
    return ""


def listed_splits(listing: Listing, stems: Collection[str], confine: Confine) -> dict[str, str]:
    """The split of each stem by `train.txt` and its siblings. VOC has several sets, so the best fit counts."""
    by_folder: dict[str, dict[str, str]] = defaultdict(dict)
    for file in listing.files:
        if file.suffix == ".txt" and _SPLIT.fullmatch(file.stem) and (split := split_of(file.stem)):
            confine(listing.path(file))
            for line in listing.path(file).read_text("utf-8-sig", "replace").splitlines():
                name = (line.split() or [""])[0].replace("\\", "/").rpartition("/")[2]
                by_folder[file.folder][name if name in stems else split_suffix(name)[0]] = split
    return max(by_folder.values(), key=lambda found: len(found.keys() & stems) / len(found.keys() | stems), default={})
