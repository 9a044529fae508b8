"""Class-sorted filtered attention through the Triton kernels. It never waits for the device."""

import math

import torch
import triton
from torch import Tensor

from ..settings import CONTRAST
from . import kernels
from .class_order import ClassOrder

ROWS = 64
LAUNCH_OPTIONS = {"num_warps": 4, "num_stages": 2}


def tile_sizes(width: int) -> dict[str, int]:
    """Wide heads take narrow tiles, to fit the 99 KB of shared memory on consumer cards."""
    padded = max(16, triton.next_power_of_2(width))
    return {"WIDTH": width, "PADDED": padded, "ROWS": ROWS, "COLUMNS": 64 if padded <= 128 else 32}


def attend_within_classes(
    queries: Tensor, keys: Tensor, values: Tensor, query_order: ClassOrder, key_order: ClassOrder, tau: Tensor
) -> Tensor:
    """As `portable.attend_within_classes`, for half-precision tokens."""
    batch, heads, query_count, width = queries.shape
    sizes = (query_count, keys.shape[2], math.log2(math.e) / math.sqrt(width))
    blocks, options = triton.cdiv(query_count, ROWS), tile_sizes(width) | LAUNCH_OPTIONS
    normalisers = queries.new_empty(batch, heads, query_count, dtype=torch.float32)
    result = queries.new_zeros(batch, heads, query_count, width + 1, dtype=torch.float32)
    orders = (query_order.labels, key_order.labels, key_order.starts)

    kernels.log_normalisers[blocks, batch * heads](queries, keys, normalisers, *sizes, **options)
    kernels.filtered_products[blocks, batch](
        queries, keys, values, normalisers, *orders, tau, result, *sizes, CONTRAST, HEADS=heads, **options
    )
    return result
