"""Class-sorted filtered attention in plain PyTorch, for any device."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from ..settings import CONTRAST
from .layout import ClassLayout
from .rows import contrast_range, exact_dtype, softmax_rows


def block_from_whole_rows(queries: Tensor, keys: Tensor, columns: slice) -> Iterator[tuple[slice, Tensor]]:
    """Yield the weights in `columns`, cut from whole rows. Quickest on a CPU, where the rows stay in cache."""
    for rows, weights in softmax_rows(queries, keys):
        yield rows, weights[..., columns]


def block_from_its_mass(queries: Tensor, keys: Tensor, columns: slice) -> Iterator[tuple[slice, Tensor]]:
    """The same weights for a GPU: fused attention finds each row's mass in `columns`, and only they are written."""
    inside = torch.zeros_like(keys)
    inside[:, columns] = 1
    mass = F.scaled_dot_product_attention(queries[None], keys[None], inside[None])[0, ..., :1]
    for rows, weights in softmax_rows(queries, keys[:, columns]):
        yield rows, weights.mul_(mass[:, rows])


def attend_within_classes(
    queries: Tensor, keys: Tensor, values: Tensor, query_layout: ClassLayout, key_layout: ClassLayout, tau: Tensor
) -> Tensor:
    """Eq. 8-12 on class-sorted `[B, heads, tokens, D]`, with `tau` `[B]`.

    Returns `[B, heads, N, D + 1]`: the filtered style features, then α.
    """
    _, heads, key_count, width = values.shape
    block_weights = block_from_whole_rows if queries.is_cpu else block_from_its_mass
    # Columns of ones make α fall out of the value product. Eight keep the product's width aligned.
    values = F.pad(values.to(exact_dtype(values)), (0, 8), value=1.0).mul_(CONTRAST)
    # The contrast's factor goes into the values and its offset into the masking, which saves passes over the weights.
    low, high = contrast_range(key_count)
    summed_tau = (tau / CONTRAST + low) * heads
    result = values.new_zeros(*queries.shape[:3], width + 1)

    for frame, (query_spans, key_spans) in enumerate(zip(query_layout.spans, key_layout.spans, strict=True)):
        for class_id in query_spans.keys() & key_spans.keys():
            own, columns = query_spans[class_id], key_spans[class_id]
            out, own_values = result[frame, :, own], values[frame, :, columns]
            for rows, weights in block_weights(queries[frame, :, own], keys[frame], columns):
                kept = weights.clamp_(low, high).sum(0).gt_(summed_tau[frame])
                torch.addcmul(-low * kept, weights, kept, out=weights)
                out[:, rows] = torch.bmm(weights, own_values)[..., : width + 1]
    return result
