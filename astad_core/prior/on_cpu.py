"""Running DINOv2 with our own kernels, where they are the quicker."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from ..cpu_kernels import chunked_attention, linear
from ..devices import has_cpu_bfloat16


@contextmanager
def quickest_on(device: torch.device, bfloat16: bool = False) -> Iterator[None]:
    """For inference with networks whose attention has no mask and no dropout."""
    with (
        torch.autocast(device.type, torch.bfloat16) if bfloat16 else nullcontext(),
        _OwnKernels(bfloat16) if has_cpu_bfloat16(device) else nullcontext(),
    ):
        yield


class _OwnKernels(TorchFunctionMode):
    def __init__(self, bfloat16: bool) -> None:
        super().__init__()
        self._replaced: dict[Callable[..., Any], Callable[..., Any]] = {} if bfloat16 else {F.linear: linear}

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.scaled_dot_product_attention:
            return chunked_attention(*args[:3])
        return self._replaced.get(func, func)(*args, **(kwargs or {}))
