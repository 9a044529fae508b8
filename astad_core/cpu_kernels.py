"""A matrix product and ordinary attention, for a CPU that has bfloat16. PyTorch's own leave half its speed unused."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

CHUNK_SCORES = 4 << 20  # They stay in the last-level cache between the two products.
SAFE_EXPONENT = 80  # A row whose sum lies between 2 ** -80 and 2 ** 80 has neither overflowed nor underflowed.


def exact_dtype(tokens: Tensor) -> torch.dtype:
    """Typical attention weights are below float16's normal range, so they are handled in float32 at least."""
    return torch.promote_types(tokens.dtype, torch.float32)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`. In float32 that calls MKL, which avoids AMD's AVX-512, but a convolution calls oneDNN."""
    if inputs.dtype != torch.float32:
        return F.linear(inputs, weight, bias)
    row = inputs.reshape(1, 1, -1, inputs.shape[-1]).movedim(-1, 1)
    # Dilating one tap changes nothing, but without it a single thread would call MKL after all.
    return F.conv2d(row, weight[..., None, None], bias, dilation=2).movedim(1, -1).reshape(*inputs.shape[:-1], -1)


def chunked_attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """`queries` `[B, heads, N, D]` on `keys` and `values` `[B, heads, M, D]`."""
    # Centring the keys leaves the softmax as it is. Scores shrink, so rounding costs less, and no row sums below 1.
    keys = keys.to(exact_dtype(keys))
    keys = ((keys - keys.mean(2, keepdim=True)) * (math.log2(math.e) / keys.shape[3] ** 0.5)).to(queries)
    heads = [_one_head(*head) for frame in zip(queries, keys, values, strict=True) for head in zip(*frame, strict=True)]
    return torch.stack(heads).view(queries.shape)


def _one_head(queries: Tensor, keys: Tensor, values: Tensor, shifted: bool = False) -> Tensor:
    """Powers of two, with the rows' peaks taken off only if their sums grow too large without."""
    # Summing bfloat16 is slow, so there a column of ones makes the value product give each row's sum too.
    with_ones = values.dtype == torch.bfloat16
    keys, columns = keys.contiguous(), (F.pad(values, (0, 1), value=1.0) if with_ones else values).T.contiguous()
    results = []
    for rows in queries.contiguous().chunk(1 + len(queries) * len(keys) // CHUNK_SCORES):
        scores = linear(rows, keys)
        if shifted:
            scores -= scores.amax(1, keepdim=True)
        products = linear(scores.exp2_(), columns)
        sums = products[:, -1:] if with_ones else scores.sum(1, keepdim=True)
        if not shifted and not sums.max() < 2.0**SAFE_EXPONENT:
            return _one_head(queries, keys, values, shifted=True)
        results.append(products[:, : values.shape[1]] / sums)
    return torch.cat(results)
