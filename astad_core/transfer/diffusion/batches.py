"""Which frames go through the model together."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from ...errors import AstadError
from ..denoiser import DiffusionModel

T = TypeVar("T")

Variants = list[int]  # Rows that hold the same frame with the same noise, and so share that frame's own passes


class OutOfMemoryError(AstadError):
    pass


@contextmanager
def explained_out_of_memory(model: DiffusionModel) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not model.is_out_of_memory(error):
            raise
        raise OutOfMemoryError(f"Out of memory with a single picture. {model.memory_advice}") from None


def in_batches(model: DiffusionModel, items: list[T], size: int, work: Callable[[list[T]], None]) -> None:
    """Do `work` on `size` of the `items` at a time, halving that whenever memory runs out."""
    while items:
        try:
            with explained_out_of_memory(model):
                work(items[:size])
            items = items[size:]
        except OutOfMemoryError:
            if (size := min(size, len(items)) // 2) == 0:
                raise


def find_variants(seeds: Sequence[int], same_frame: Callable[[int, int], bool]) -> list[Variants]:
    """Every row, in one group with the others that have its seed and its frame."""
    by_seed: dict[int, list[Variants]] = {}
    for row, seed in enumerate(seeds):
        groups = by_seed.setdefault(seed, [])
        if group := next((group for group in groups if same_frame(group[0], row)), None):
            group.append(row)
        else:
            groups.append([row])
    return [group for groups in by_seed.values() for group in groups]


def by_references(frames: list[Variants], choices: Sequence[Hashable], most: int) -> list[list[Variants]]:
    """Gather the frames whose variants take the same choices of photos, in the same order.

    `choices` has one for each row. A frame that takes more than `most` different ones is split.
    """
    rank = {choice: index for index, choice in enumerate(dict.fromkeys(choices))}
    gathered: dict[tuple[int, ...], list[Variants]] = {}
    for variants in frames:
        ranked = sorted((rank[choices[row]], row) for row in variants)
        distinct = sorted({own for own, _ in ranked})
        for start in range(0, len(distinct), most):
            ranks, rows = zip(*(pair for pair in ranked if pair[0] in distinct[start : start + most]), strict=True)
            gathered.setdefault(ranks, []).append(list(rows))
    return [gathered[ranks] for ranks in sorted(gathered)]
