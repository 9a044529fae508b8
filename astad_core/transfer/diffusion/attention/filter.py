"""The filter as a layer: threshold, sort, attend, blend."""

import torch
from einops import rearrange
from torch import Tensor

from ....cpu_kernels import exact_dtype
from ..settings import AttentionFilter
from . import portable
from .backends import backend_for
from .class_order import ClassOrder
from .threshold import attention_thresholds


def filtered_attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    content: Tensor,
    heads: int,
    query_order: ClassOrder,
    key_order: ClassOrder,
    settings: AttentionFilter | None,
    upcast: bool = False,
) -> tuple[Tensor, Tensor]:
    """Eq. 6-13. Returns the layer's output `[B, N, heads * D]`, and α `[B, N]` averaged over heads.

    `queries` and `content` (the frame's own attention output) are `[B, N, heads * D]`; the reference's `keys` and
    `values` are `[M, heads * D]`. Without `settings` there is no threshold.
    `upcast` keeps every score out of half precision.
    """
    if settings is None:
        tau = queries.new_zeros(len(queries), dtype=exact_dtype(queries))
    else:
        head_queries = rearrange(queries, "b n (heads d) -> b heads n d", heads=heads)
        tau = attention_thresholds(head_queries, rearrange(keys, "m (heads d) -> heads m d", heads=heads), settings)

    attend = backend_for(queries.device, queries.dtype, heads, queries.shape[2] // heads)
    if upcast and attend is portable.attend_within_classes:  # The fused kernels always score in float32.
        queries, keys = queries.to(exact_dtype(queries)), keys.to(exact_dtype(keys))
    attended = attend(
        query_order.sort(queries, heads),
        key_order.sort(keys[None], heads),
        key_order.sort(values[None], heads),
        query_order,
        key_order,
        tau,
    )
    attended = query_order.unsort(attended)
    style, alpha = attended[..., :-1], attended[..., -1:]
    blended = torch.addcmul(style, 1 - alpha, content.unflatten(-1, (heads, -1)))
    return blended.flatten(2).to(content.dtype), alpha.mean((2, 3))
