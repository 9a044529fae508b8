"""Class-sorted filtered attention in plain PyTorch, for any device."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ....cpu_kernels import exact_dtype
from ..settings import CONTRAST
from .class_order import ClassOrder
from .rows import SoftmaxRows, contrast_range


def block_from_its_mass(keys: Tensor, queries: Tensor, columns: slice) -> Iterator[tuple[slice, Tensor]]:
    """`SoftmaxRows` for a GPU: fused attention finds each row's mass in `columns`, and only they are written."""
    inside = torch.zeros_like(keys)
    inside[:, columns] = 1
    mass = F.scaled_dot_product_attention(queries[None], keys[None], inside[None])[0, ..., :1]
    for rows, weights in SoftmaxRows(keys[:, columns])(queries):
        yield rows, weights.mul_(mass[:, rows])


def attend_within_classes(
    queries: Tensor, keys: Tensor, values: Tensor, query_order: ClassOrder, key_order: ClassOrder, tau: Tensor
) -> Tensor:
    """Eq. 8-12 on class-sorted `[B, heads, tokens, D]`, with `tau` `[B]`.

    Returns `[B, heads, N, D + 1]`: the filtered style features, then α.
    """
    _, heads, key_count, width = values.shape
    # A column of ones makes α fall out of the value product.
    values = F.pad(values.to(exact_dtype(values)), (0, 1), value=1.0)
    # The contrast's factor goes into the result and its offset into the masking, which saves passes over the weights.
    low, high = contrast_range(key_count)
    summed_tau = (tau / CONTRAST + low) * heads
    result = values.new_zeros(*queries.shape[:3], width + 1)

    for frame, (query_spans, key_spans) in enumerate(zip(query_order.spans, key_order.spans, strict=True)):
        block_weights = SoftmaxRows(keys[frame]) if keys.is_cpu else partial(block_from_its_mass, keys[frame])
        for class_id in query_spans.keys() & key_spans.keys():
            own, columns = query_spans[class_id], key_spans[class_id]
            out, own_values = result[frame, :, own], values[frame, :, columns]
            for rows, weights in block_weights(queries[frame, :, own], columns):
                kept = torch.empty_like(weights[0])  # In their memory order
                torch.sum(weights.clamp_(low, high), 0, out=kept).gt_(summed_tau[frame])
                torch.addcmul(-low * kept, weights, kept, out=weights)
                torch.mul(torch.bmm(own_values.mT, weights.mT).mT, CONTRAST, out=out[:, rows])
    return result
