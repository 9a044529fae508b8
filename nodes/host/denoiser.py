"""ComfyUI's guided model as the core's `Denoiser`."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import comfy.samplers
import torch
from comfy.model_patcher import ModelPatcher
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...astad_core.errors import AstadError
from ...astad_core.transfer.denoiser import Denoiser, Run
from ...astad_core.transfer.diffusion.freeu import FREEU_BLOCKS, freeu
from .conditioning import Guidance
from .hooks import AttentionHooks, Options, stock_attention
from .precision import keep_bfloat16
from .unet import Layers

T = TypeVar("T")


def with_denoiser(
    work: Callable[[Denoiser], T], model: ModelPatcher, layers: Layers, guidance: Guidance, run: Run
) -> T:
    """Call `work` inside ComfyUI's sampling loop, with `model` loaded for `run`."""
    hooks = AttentionHooks(layers, _patch_sources(model))
    results = []

    def loop(guided: Callable[..., Tensor], x: Tensor, sigmas: Tensor, extra_args: Options, **_: Any) -> Tensor:
        results.append(work(partial(hooks.denoise, partial(guided, **extra_args))))
        return x

    guider = comfy.samplers.CFGGuider(_hooked(model, hooks, run.freeu))
    guider.set_conds(guidance.positive, guidance.negative)
    guider.set_cfg(guidance.cfg)
    blank = torch.zeros(run.shape)  # The work brings its own latents and noise.
    guider.sample(blank, blank, comfy.samplers.KSAMPLER(loop), torch.tensor(run.sigmas), seed=0)
    return results.pop()


def _hooked(model: ModelPatcher, hooks: AttentionHooks, use_freeu: bool) -> ModelPatcher:
    if model.get_additional_models_with_key("multigpu"):
        raise AstadError("ASTAD cannot run under MultiGPU work units. Remove that node; `astad batch` shares GPUs.")
    clone = model.clone()
    earlier = model.model_options["transformer_options"].get("patches_replace", {}).get("attn1", {})
    for layer in hooks.layers.strides:
        attention = earlier.get(layer) or earlier.get(layer[:2]) or stock_attention
        clone.set_model_attn1_replace(partial(hooks.attend, layer, attention), *layer)
    clone.set_model_attn1_patch(hooks.observe)
    if use_freeu:
        clone.set_model_output_block_patch(_freeu_patch)
    keep_bfloat16(clone)
    clone.add_wrapper(WrappersMP.PREPARE_SAMPLING, _load_with_room)
    return clone


def _freeu_patch(features: Tensor, skip: Tensor, options: Options) -> tuple[Tensor, Tensor]:
    factors = FREEU_BLOCKS.get(options["block"][1])
    return (freeu(features, *factors) if factors else features), skip


def _load_with_room(load: Callable[..., T], model: ModelPatcher, shape: torch.Size, *args: Any, **kwargs: Any) -> T:
    """Have ComfyUI leave room for what we keep between passes, by planning for one frame more."""
    return load(model, (shape[0] + 1, *shape[1:]), *args, **kwargs)


def _patch_sources(model: ModelPatcher) -> str:
    """The nodes or classes behind other packs' patches, as far as their functions' names tell."""
    kinds = model.model_options["transformer_options"].get("patches", {}).values()
    names = {getattr(patch, "__qualname__", type(patch).__name__).split(".")[0] for kind in kinds for patch in kind}
    return ", ".join(sorted(names)) or "a model wrapper"
