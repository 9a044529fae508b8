"""Match images with their label files by name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..errors import AstadError
from .folders import Confine, images_below
from .frame import Frame
from .layouts import CONVENTIONS, Part
from .splits import split_of


@dataclass(frozen=True)
class Pairing:
    frames: Sequence[Frame]  # Sorted by name.
    orphan_images: Sequence[Path]
    orphan_labels: Sequence[Path]


class _File(NamedTuple):
    name: str
    folded: str  # The name as it is compared: one letter case, one Unicode form.
    folder: Path
    relative: str

    @property
    def path(self) -> Path:
        return self.folder / self.relative


def _affix_pattern(kind: str) -> re.Pattern[str]:
    prefixes, suffixes = ("|".join(CONVENTIONS[f"{kind}_{end}"]) for end in ("prefixes", "suffixes"))
    return re.compile(f"(.*/)?({prefixes})?([^/]+?)({suffixes})?", re.DOTALL)


_IMAGE_NAME, _LABEL_NAME = _affix_pattern("image"), _affix_pattern("label")
_SUFFIX_ORDER = ["", *CONVENTIONS["label_suffixes"]]
_NOT_LABELS = tuple(CONVENTIONS["not_label_suffixes"])


def pairings(parts: Sequence[Part], confine: Confine) -> Iterator[Pairing]:
    """The fullest ways to pair the files, best first.

    A folder may hold each frame in several encodings (`_labelIds`, `_color`). One pairing never mixes them.
    """
    images = [file for part in parts for file in _files(part, part.images, confine)]
    labels = [f for part in parts for f in _files(part, part.labels, confine) if not f.folded.endswith(_NOT_LABELS)]

    if images and [image.folded for image in images] == [label.folded for label in labels]:
        # The usual case needs no search for prefixes and suffixes.
        yield _pair([(image.folded, image) for image in images], [(label.folded, label) for label in labels], [])
    else:
        yield from _affix_pairings(images, labels, parts[0])


def _affix_pairings(images: list[_File], labels: list[_File], part: Part) -> Iterator[Pairing]:
    image_keys = [_split(_IMAGE_NAME, image.folded)[0] for image in images]
    known = set(image_keys)
    encodings: dict[tuple[str, str], list[tuple[str, _File]]] = defaultdict(list)
    strangers = []
    for label in labels:
        key, affixes = _split(_LABEL_NAME, label.folded)
        key = key if key in known else _split(_IMAGE_NAME, key)[0]
        encodings[affixes].append((key, label))
        if key not in known:
            strangers.append(label)

    options = [([image.folded for image in images], [(label.folded, label) for label in labels])]
    options += [(image_keys, encodings[a]) for a in sorted(encodings, key=lambda a: (_SUFFIX_ORDER.index(a[1]), a[0]))]
    sizes = [len(set(keys).intersection(key for key, _ in keyed)) for keys, keyed in options]
    if not any(sizes):
        examples = [f"{files[0].path} and {len(files) - 1} more" if files else "none" for files in (images, labels)]
        raise AstadError(
            f"No image in {part.images} has a label file of the same name in {part.labels}. "
            f"Images: {examples[0]}. Labels: {examples[1]}. Give each pair one name."
        )
    offered = []
    for (keys, keyed_labels), size in zip(options, sizes, strict=True):
        if size == max(sizes):
            wanted = set(keys)
            chosen = {label.name for key, label in keyed_labels if key in wanted}
            if chosen not in offered:
                offered.append(chosen)
                yield _pair(list(zip(keys, images, strict=True)), keyed_labels, strangers)


def _files(part: Part, folder: Path, confine: Confine) -> Iterator[_File]:
    withheld = re.compile(part.layout.withheld or "(?!)", re.IGNORECASE)
    asked_for = withheld.match(part.prefix)
    for relative in images_below(folder, confine):
        name = part.prefix + relative[: relative.rfind(".")]
        if asked_for or not withheld.match(name):
            yield _File(name, unicodedata.normalize("NFC", name).casefold(), folder, relative)


def _split(pattern: re.Pattern[str], name: str) -> tuple[str, tuple[str, str]]:
    """A name without its prefix and suffix, and those two."""
    match = pattern.fullmatch(name)
    assert match, "every affix is optional"
    folder, prefix, stem, suffix = match.groups("")
    return folder + stem, (prefix, suffix)


def _pair(images: list[tuple[str, _File]], labels: list[tuple[str, _File]], strangers: list[_File]) -> Pairing:
    shared = {key for key, _ in images} & {key for key, _ in labels}
    image_of, label_of = _unique(images, shared), _unique(labels, shared)
    frames = [
        Frame(image.name, image.path, label_of[key].path, split=split_of(image.name)) for key, image in image_of.items()
    ]
    paired = {label.name for label in label_of.values()}
    return Pairing(
        sorted(frames, key=lambda frame: frame.name),
        [image.path for key, image in images if key not in shared],
        [label.path for label in strangers if label.name not in paired],
    )


def _unique(files: list[tuple[str, _File]], wanted: set[str]) -> dict[str, _File]:
    by_key: dict[str, _File] = {}
    for key, file in files:
        if key in wanted and by_key.setdefault(key, file) is not file:
            raise AstadError(f"{by_key[key].path} and {file.path} would be the same frame. Rename or remove one.")
    return by_key
