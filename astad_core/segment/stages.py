"""How a run reports its progress."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

TRAINING = "training"

Item = TypeVar("Item")


@dataclass(frozen=True)
class Progress:
    stage: str  # TRAINING, or what is being done before or between steps
    done: int  # Steps
    losses: dict[str, float] = field(default_factory=dict)
    pictures: tuple[int, int] | None = None  # Done and in all, in a stage that goes through pictures


@dataclass(frozen=True)
class Reporter:
    on_progress: Callable[[Progress], None] = lambda _: None  # It raises to cancel.

    def track(self, stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        for done, item in enumerate(items):
            self.on_progress(Progress(stage, 0, pictures=(done, total)))
            yield item
