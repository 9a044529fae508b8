"""Exact rows of an attention map, a few at a time."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ..settings import CONTRAST

# A chunk is visited several times, so it should stay in the last-level cache.
CPU_CHUNK_BYTES = 12 << 20
CPU_CHUNK_ROWS = 128  # Enough to amortise packing the keys
ACCELERATOR_CHUNK_BYTES = 64 << 20


def exact_dtype(tokens: Tensor) -> torch.dtype:
    """Typical weights are below float16's normal range, so they are handled in float32 at least."""
    return torch.promote_types(tokens.dtype, torch.float32)


def softmax_rows(queries: Tensor, keys: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Yield rows and their weights `[heads, rows, M]`, for `queries` `[heads, N, D]` and `keys` `[heads, M, D]`.

    Every chunk reuses one buffer, which the caller may overwrite.
    """
    heads, query_count, width = queries.shape
    key_count = keys.shape[1]
    queries, keys = queries.to(exact_dtype(queries)) * width**-0.5, keys.to(exact_dtype(keys))
    row_bytes = heads * key_count * queries.element_size()
    fitting = (
        min(CPU_CHUNK_BYTES // row_bytes, CPU_CHUNK_ROWS) if queries.is_cpu else ACCELERATOR_CHUNK_BYTES // row_bytes
    )
    step = min(query_count, max(16, fitting))
    buffer = queries.new_empty(heads * step * key_count)
    for start in range(0, query_count, step):
        rows = slice(start, min(start + step, query_count))
        weights = buffer[: heads * (rows.stop - start) * key_count].view(heads, -1, key_count)
        torch.bmm(queries[:, rows], keys.mT, out=weights)
        yield rows, torch.softmax(weights, dim=-1, out=weights)


def contrast_range(key_count: int) -> tuple[float, float]:
    """Sharpening a weight `w` around the uniform one is `CONTRAST * (clamp(w, low, high) - low)`. Returns those two."""
    low = (1 - 1 / CONTRAST) / key_count
    return low, low + 1 / CONTRAST
