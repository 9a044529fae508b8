"""Ordinary attention for a CPU with bfloat16, where PyTorch's fused kernel is no quicker than in float32."""

import math

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from .rows import SAFE_EXPONENT, exact_dtype

CHUNK_SCORES = 4 << 20  # They stay in the last-level cache between the two products.


def chunked_attention(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    """`queries` `[B, N, heads * D]` on `keys` and `values` `[B, M, heads * D]`."""
    # Centring the keys leaves the softmax as it is. Scores shrink, so rounding costs less, and no row sums below 1.
    keys = keys.to(exact_dtype(keys))
    keys = ((keys - keys.mean(1, keepdim=True)) * (math.log2(math.e) / (keys.shape[2] / heads) ** 0.5)).to(queries)
    by_head = [rearrange(x, "b n (heads d) -> (b heads) n d", heads=heads) for x in (queries, keys, values)]
    result = torch.stack([_one_head(*head) for head in zip(*by_head, strict=True)])
    return rearrange(result, "(b heads) n d -> b n (heads d)", heads=heads)


def _one_head(queries: Tensor, keys: Tensor, values: Tensor, shifted: bool = False) -> Tensor:
    """Powers of two, with the rows' peaks taken off only if their sums grow too large without."""
    queries, keys = queries.contiguous(), keys.contiguous()
    with_ones = F.pad(values, (0, 1), value=1.0)  # The value product then gives each row's sum too.
    sums, step = queries.new_empty(len(queries), with_ones.shape[1]), max(1, CHUNK_SCORES // len(keys))
    buffer = queries.new_empty(min(step, len(queries)), len(keys))
    for rows, out in zip(queries.split(step), sums.split(step), strict=True):
        scores = torch.mm(rows, keys.T, out=buffer[: len(rows)])
        if shifted:
            scores -= scores.amax(1, keepdim=True)
        torch.mm(scores.exp2_(), with_ones, out=out)
        if not shifted and not out[:, -1].max() < 2.0**SAFE_EXPONENT:
            return _one_head(queries, keys, values, shifted=True)
    return sums[:, :-1] / sums[:, -1:]
