"""Exact rows of an attention map, a few at a time."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from ....cpu_kernels import SAFE_EXPONENT, exact_dtype
from ..settings import CONTRAST

# A chunk is visited several times, so it should stay in the last-level cache.
CPU_CHUNK_BYTES = 12 << 20
CPU_CHUNK_ROWS = 128  # Enough to amortise packing the keys
VECTOR_ROWS = 16  # Chunks are a multiple of this.
ACCELERATOR_CHUNK_BYTES = 64 << 20
ALL = slice(None)


class SoftmaxRows:
    """Attention on `keys` `[heads, M, D]`. Every chunk of rows reuses one buffer, which the caller may overwrite."""

    def __init__(self, keys: Tensor) -> None:
        self._keys = keys.to(exact_dtype(keys))
        heads, key_count, width = keys.shape
        row_bytes = heads * key_count * self._keys.element_size()
        on_cpu = min(CPU_CHUNK_BYTES // row_bytes, CPU_CHUNK_ROWS)
        fitting = on_cpu if keys.is_cpu else ACCELERATOR_CHUNK_BYTES // row_bytes
        self._step = max(1, fitting // VECTOR_ROWS) * VECTOR_ROWS
        self._buffer = self._keys.new_empty(self._step * heads * key_count)
        self._scale = width**-0.5
        self._shifted = False

    def __call__(self, queries: Tensor, columns: slice = ALL) -> Iterator[tuple[slice, Tensor]]:
        """Yield rows of `queries` `[heads, N, D]`, and their weights `[heads, rows, columns]`."""
        for start in range(0, queries.shape[1], self._step):
            rows = slice(start, start + self._step)
            own = queries[:, rows].to(self._keys)
            if own.is_cpu:
                yield rows, self._by_powers_of_two(own * (self._scale * math.log2(math.e)), columns)
            else:
                scores = self._products(own * self._scale, self._keys)
                yield rows, torch.softmax(scores, dim=-1, out=scores)[..., columns]

    def _products(self, left: Tensor, right: Tensor) -> Tensor:
        shape = torch.Size([len(left), left.shape[1], right.shape[1]])
        # Not `baddbmm_(beta=0)`, which keeps any NaN in the buffer on Apple silicon.
        return torch.bmm(left, right.mT, out=self._buffer[: shape.numel()].view(shape))

    def _by_powers_of_two(self, queries: Tensor, columns: slice) -> Tensor:
        """Softmax in base 2. It subtracts the rows' peaks only if it must, which nearly halves a CPU's time."""
        if queries.shape[1] % VECTOR_ROWS:
            scores = self._products(queries, self._keys)
        else:  # Rows that fill whole vectors are a tenth quicker side by side in memory.
            scores = self._products(self._keys, queries).mT
        if self._shifted:
            scores -= scores.amax(-1, keepdim=True)
        totals = scores.exp2_().sum(-1, keepdim=True)
        if self._shifted or totals.log2().abs().max() < SAFE_EXPONENT:
            return scores[..., columns].mul_(totals.reciprocal_())
        self._shifted = True
        return self._by_powers_of_two(queries, columns)


def contrast_range(key_count: int) -> tuple[float, float]:
    """Sharpening a weight `w` around the uniform one is `CONTRAST * (clamp(w, low, high) - low)`. Returns those two."""
    low = (1 - 1 / CONTRAST) / key_count
    return low, low + 1 / CONTRAST
