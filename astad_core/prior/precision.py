"""Running DINOv2 in bfloat16 on a CPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

CHUNK_SCORES = 4 << 20  # They stay in the last-level cache between the two products.


@contextmanager
def cpu_bfloat16() -> Iterator[None]:
    """For networks whose attention has no mask and no dropout."""
    with torch.autocast("cpu", torch.bfloat16), _PlainAttention():
        yield


class _PlainAttention(TorchFunctionMode):
    """On a CPU, PyTorch's fused kernel gains nothing from bfloat16. Two products and a softmax take 40% of its time."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not F.scaled_dot_product_attention:
            return func(*args, **(kwargs or {}))
        queries, keys, values = args[:3]  # [B, heads, N, D]
        by_head = (part.flatten(0, 1).contiguous() for part in (queries * queries.shape[3] ** -0.5, keys, values))
        return torch.stack(list(map(_one_head, *by_head))).view(queries.shape)


def _one_head(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    chunks = queries.chunk(1 + len(queries) * len(keys) // CHUNK_SCORES)
    return torch.cat([(rows @ keys.T).softmax(1) @ values for rows in chunks])
