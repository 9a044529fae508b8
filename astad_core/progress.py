"""How long loops let their caller show progress."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Track(Protocol):
    def __call__(self, items: Iterable[Item], total: int, /) -> Iterable[Item]:
        """Yield `items`, showing how far they have got. Raise to cancel."""


def untracked(items: Iterable[Item], total: int) -> Iterable[Item]:
    return items
