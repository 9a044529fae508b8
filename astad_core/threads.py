"""Work that releases Python's lock, such as decoding pictures, spread over the cores."""

import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 16  # Each may hold a frame at full size.


def on_every_core(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """As `map`, in order. More threads than cores would only starve whatever runs beside them."""
    with ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as pool:
        yield from pool.map(work, items)
