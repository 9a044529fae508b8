"""Which implementation of the filter runs: the fused one where it proves itself, else the portable one."""

import logging
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from ....labels.classes import UNLABELLED
from . import portable
from .class_order import ClassOrder

Backend = Callable[[Tensor, Tensor, Tensor, ClassOrder, ClassOrder, Tensor], Tensor]

TOLERANCE = 0.02
OLDEST_CARD = (8, 0)  # On older ones, such as the T4, Triton uses no tensor cores and compiles for a minute.
TRIAL_TOKENS = (208, 176)  # Ragged against the tiles, yet multiples of 16 like real grids, which Triton specialises on


@cache
def backend_for(device: torch.device, dtype: torch.dtype, heads: int, width: int) -> Backend:
    if dtype not in (torch.float16, torch.bfloat16) or not _suits_fused(device):
        return portable.attend_within_classes
    try:
        from .fused import attend_within_classes as fused

        error = disagreement(fused, device, dtype, heads, width)
        if error < TOLERANCE:
            return fused
        reason = f"it is off by {error:.1%} on this GPU"
    except torch.cuda.OutOfMemoryError:
        raise  # The kernel may work once there is memory, so this outcome must not be cached.
    except Exception as failure:  # A missing Triton or C compiler raises no one kind of exception.
        reason = repr(failure)[:200]
    logging.getLogger(__name__).info("ASTAD is using its portable filter. The fused one is unavailable: %s", reason)
    return portable.attend_within_classes


def _suits_fused(device: torch.device) -> bool:
    """PyTorch calls AMD's cards "cuda" too, but the kernels are written for NVIDIA's."""
    return device.type == "cuda" and not torch.version.hip and torch.cuda.get_device_capability(device) >= OLDEST_CARD


def disagreement(
    backend: Backend,
    device: torch.device,
    dtype: torch.dtype,
    heads: int,
    width: int,
    token_counts: tuple[int, int] = TRIAL_TOKENS,
) -> float:
    """The relative error of `backend` against the portable path, on two frames of random tokens and classes."""
    generator = torch.Generator().manual_seed(0)
    query_count, key_count = token_counts
    tokens = [torch.randn(2, heads, n, width, generator=generator) for n in (query_count, key_count, key_count)]
    queries, keys, values = (part.to(device, dtype) for part in tokens)
    classes = torch.tensor([0, 0, 0, 3, 18, UNLABELLED])
    query_order, key_order = (
        ClassOrder(classes[torch.randint(len(classes), (2, 1, n), generator=generator)].to(device))
        for n in token_counts
    )
    tau = torch.tensor([0.6, 1.2], device=device) / key_count
    actual = backend(queries, keys, values, query_order, key_order, tau)
    exact = queries.float(), keys.float(), values.float()
    expected = portable.attend_within_classes(*exact, query_order, key_order, tau)
    return ((actual - expected).norm() / expected.norm().clamp_min(1e-12)).item()
