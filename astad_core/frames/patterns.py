"""Patterns such as `gtFine/*_labelIds`, in which `*` stands for what a frame's files have in common."""

from dataclasses import dataclass, field
from functools import cached_property

from ..images import IMAGE_SUFFIXES
from .folders import split_suffix
from .listing import File
from .words import fold


@dataclass(frozen=True)
class Pattern:
    pieces: tuple[str, ...]  # The folded text before, between and after the stars, of which there is at least one
    suffix: str = ""  # Empty for any image
    spelling: str = field(default="", compare=False)

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        """A pattern as a user types it. A folder's name stands for all that is in it."""
        text = text.strip().strip("\"'").replace("\\", "/").removeprefix("./").replace("**/*", "*").replace("**", "*")
        text = text if "*" in text else f"{text.rstrip('/')}/*"
        stem, suffix = split_suffix(text)
        stem, suffix = (stem, suffix.removesuffix(".*")) if suffix in IMAGE_SUFFIXES | {".*"} else (text, "")
        return cls(tuple(fold(stem).split("*")), suffix, stem)

    def __str__(self) -> str:
        return self.spelling + self.suffix

    def key(self, file: File) -> str | None:
        """What the stars stand for, or None if the file does not match. A star may span folders."""
        text, first, last = file.text, self.pieces[0], self.pieces[-1]
        if not (text.endswith(last) and text.startswith(first) and file.suffix in self._suffixes):
            return None
        text = text[len(first) : len(text) - len(last)]
        key = ""
        for piece, glue in self._middles:
            before, found, text = text.partition(piece)
            if not found:
                return None
            key += before + glue
        return key + text

    @cached_property
    def _suffixes(self) -> frozenset[str]:
        return frozenset({self.suffix}) if self.suffix else IMAGE_SUFFIXES

    @cached_property
    def _middles(self) -> list[tuple[str, str]]:
        """Each piece leaves one separator behind, so that `*_road_*` and `*` give um_road_1 and um_1 the same key."""
        return [(piece, _glue(piece)) for piece in self.pieces[1:-1] if piece]


def _glue(piece: str) -> str:
    return "/" if "/" in piece else next((end for end in (piece[0], piece[-1]) if not end.isalnum()), "")
