"""Which images are camera pictures. A few files stand for all whose names are alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from ..errors import AstadError
from ..threads import on_every_core
from .folders import Confine
from .listing import File, Listing, spread
from .texture import Texture, texture_of
from .words import role_of, roles_of, words_of

SAMPLES = 4  # For each way in which the names of a group differ
MAX_PARTS = 200
RECURRENT_SHARE = 0.02  # A rarer word in a file's name identifies the file, and says nothing of its kind.
STRAY_SHARE = 0.1  # A logo beside a dataset must not outvote its frames.
_RUNNING_NUMBER = re.compile(r"\d{2,}|\d(?!$)")  # A last single digit may number a sensor, as in 0001_5.


@dataclass(eq=False)
class _Series:
    """The files of one folder whose names have the same recurrent words."""

    folder: str
    stem_words: tuple[str, ...]
    suffix: str
    files: list[File]

    @cached_property
    def words(self) -> tuple[str, ...]:
        return self.folder_words + self.stem_words

    @cached_property
    def folder_words(self) -> tuple[str, ...]:
        return words_of(re.sub(r"\d+", "0", self.folder))


_Key = Callable[[_Series], Hashable]
_WAYS_TO_DIFFER: Sequence[_Key] = (lambda s: s.stem_words, lambda s: s.folder_words, lambda s: s.folder)


@dataclass(frozen=True)
class Sorting:
    pictures: Sequence[File]  # Sorted
    maps: frozenset[File]  # Images that may be label maps, whatever their names
    rest: Sequence[Sequence[File]]  # All that are not pictures, in groups of like names
    is_sure: bool  # Some of the pictures look like pictures. A folder of nothing but maps has none.


def sort_files(listing: Listing, confine: Confine) -> Sorting:
    @cache
    def look(file: File) -> Texture | None:
        try:
            confine(listing.path(file))
        except AstadError:  # Reading the frame will say so.
            return None
        return texture_of(listing.path(file))

    images = _series([file for file in listing.files if file.is_image])
    textures: dict[_Series, Texture | None] = {}
    for group in _grouped(images, lambda series: (series.suffix, tuple(filter(role_of, series.words)))):
        textures |= _textures(group, _WAYS_TO_DIFFER, look)

    chosen = _picture_series(textures)
    rest = [series for series in images if series not in chosen]
    maps = frozenset(file for series in rest if textures[series] in ("map", None) for file in series.files)
    rest += _series([file for file in listing.files if not file.is_image])
    groups = _grouped(rest, lambda series: (series.suffix, series.words))
    pictures = sorted((file for series in chosen for file in series.files), key=lambda file: file.relative)
    is_sure = any(textures[series] == "picture" for series in chosen)
    return Sorting(pictures, maps, [[file for series in group for file in series.files] for group in groups], is_sure)


def _series(files: Sequence[File]) -> list[_Series]:
    shapes = [_RUNNING_NUMBER.sub("00", file.stem) for file in files]
    counts: Counter[str] = Counter()
    words = {}
    for shape, count in Counter(shapes).items():
        words[shape] = (*words_of(shape), *re.findall(r"\D([0-9])$", shape))
        counts.update(dict.fromkeys(words[shape], count))
    recurrent = {word for word, count in counts.items() if count >= RECURRENT_SHARE * len(files)}
    words = {shape: tuple(word for word in found if word in recurrent) for shape, found in words.items()}
    members = defaultdict(list)
    for file, shape in zip(files, shapes, strict=True):
        members[file.folder, words[shape], file.suffix].append(file)
    return [_Series(*key, found) for key, found in members.items()]


def _grouped(series: Sequence[_Series], key: _Key) -> list[list[_Series]]:
    groups = defaultdict(list)
    for one in series:
        groups[key(one)].append(one)
    return list(groups.values())


def _textures(
    group: list[_Series], ways: Sequence[_Key], look: Callable[[File], Texture | None]
) -> Iterator[tuple[_Series, Texture | None]]:
    """One texture for the whole group if its samples agree. Otherwise its parts are looked at in turn."""
    partings = [_grouped(group, key) for key in ways]
    samples = [part[0].files[0] for parts in partings for part in spread(parts, SAMPLES)] + spread(group[0].files, 3)
    votes = Counter(filter(None, on_every_core(look, dict.fromkeys(samples))))
    parts = next((parts for parts in partings if 1 < len(parts) <= MAX_PARTS), None)
    if len(votes) > 1 and parts:
        for part in parts:
            yield from _textures(part, ways, look)
    else:
        texture = max(votes, key=lambda texture: (votes[texture], texture == "picture"), default=None)
        yield from ((series, texture) for series in group)


def _picture_series(textures: dict[_Series, Texture | None]) -> set[_Series]:
    """The series that are most surely pictures. Words that every image has tell nothing."""
    everywhere = set.intersection(*map(set, {series.words for series in textures})) if textures else set()
    ranked = defaultdict(list)
    for series, texture in textures.items():
        ranked[_doubt(texture, [word for word in series.words if word not in everywhere])].append(series)
    counts = [sum(len(series.files) for series in ranked[doubt]) for doubt in range(3)]
    accepted = next(doubt for doubt, count in enumerate(counts) if count >= STRAY_SHARE * max(counts))
    return {series for doubt in range(accepted + 1) for series in ranked[doubt]}


def _doubt(texture: Texture | None, words: list[str]) -> int:
    """0: a picture. 1 and 2: a picture if there are no better ones. 3: not one."""
    named_otherwise = bool(roles_of(words) - {"picture"})
    named_picture = next(filter(None, map(role_of, words)), None) == "picture"
    if texture == "picture":
        return 2 if named_otherwise else 0
    if named_picture and (texture is None or (texture == "shading" and not named_otherwise)):
        return 0
    return 3 if named_otherwise and not named_picture else 1
