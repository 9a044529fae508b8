"""Preparing pictures while the device works."""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset

MAX_WORKERS = 8

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class _Results(Dataset[Any]):
    work: Callable[[Any], Any]

    def __getitem__(self, item: Any) -> Any:
        return self.work(item)


def worker_count(device: torch.device) -> int:
    """None where training has the cores already, or where a worker cannot be forked and would start ComfyUI anew."""
    return min(MAX_WORKERS, len(os.sched_getaffinity(0))) if sys.platform == "linux" and device.type == "cuda" else 0


def read_ahead(work: Callable[[Item], Result], items: Iterable[Item], device: torch.device) -> Iterable[Result]:
    """`map` in order, a few items ahead of whatever `device` does with the results."""
    workers = worker_count(device)
    return DataLoader(
        _Results(work),
        batch_size=None,
        sampler=items,
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
        collate_fn=lambda result: result,
        generator=torch.Generator(),  # Or the loader would draw from the global one.
    )
