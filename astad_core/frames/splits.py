"""Which split a frame belongs to."""

import re

_SPLIT_FOLDER = re.compile(
    r"(?:^|/)(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?:[_-]?(?:\d+|set))?/", re.I
)


def split_of(name: str) -> str:
    """The split that the outermost such folder in a frame's name stands for: "train", "val", "test" or ""."""
    match = _SPLIT_FOLDER.search(name)
    return "".join(match.groups("")).lower() if match else ""
