"""How long loops let their caller show progress."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Track(Protocol):
    def __call__(self, items: Iterable[Item], total: int, /) -> Iterable[Item]:
        """Yield `items`, showing how far they have got. Raise to cancel."""


def untracked(items: Iterable[Item], total: int) -> Iterable[Item]:
    return items


class Watcher:
    """Hears how a job is going. This one shows nothing."""

    def stage(self, title: str, done: int, total: int) -> None:
        """The work in hand, such as labelling the photos."""

    def frames(self, done: int, total: int) -> None:
        """The job as a whole."""

    def note(self, text: str) -> None:
        """Something that the user should know. It may be said more than once."""

    def track(self, title: str) -> Track:
        def tracked(items: Iterable[Item], total: int) -> Iterator[Item]:
            self.stage(title, 0, total)
            for done, item in enumerate(items, 1):
                yield item
                self.stage(title, done, total)

        return tracked


SILENT = Watcher()
