"""Computing in bfloat16 on a CPU that has it. ComfyUI would cast such weights up to float32 on any CPU."""

from collections.abc import Callable
from typing import Any

import torch
from comfy.model_patcher import ModelPatcher
from einops import rearrange
from torch import Tensor

from ...astad_core.cpu_kernels import chunked_attention
from ...astad_core.devices import has_cpu_bfloat16


def keep_bfloat16(clone: ModelPatcher) -> None:
    """A precision or an attention that another node has chosen stands."""
    if clone.model_dtype() == torch.bfloat16 and has_cpu_bfloat16(clone.load_device):
        clone.object_patches.setdefault("manual_cast_dtype", torch.bfloat16)
        clone.model_options["transformer_options"].setdefault("optimized_attention_override", _attention)


def _attention(stock: Callable[..., Tensor], *arguments: Any, **options: Any) -> Tensor:
    """Ours, unless the call asks for more: a mask, another layout, or float32 as SD2 does."""
    asked = {name for name, value in options.items() if value is not None and not name.startswith("_")}
    if len(arguments) == 4 and arguments[0].dtype == torch.bfloat16 and asked <= {"transformer_options"}:
        *tokens, heads = arguments
        by_head = (rearrange(part, "b n (heads d) -> b heads n d", heads=heads) for part in tokens)
        return rearrange(chunked_attention(*by_head), "b heads n d -> b n (heads d)")
    return stock(*arguments, **options)
