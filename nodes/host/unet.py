"""Which models we can work with, and which of their layers we use."""

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import comfy.model_base
import comfy.model_sampling
import torch
from comfy.ldm.modules.attention import SpatialTransformer
from comfy.ldm.modules.diffusionmodules.openaimodel import Upsample
from comfy.model_patcher import ModelPatcher
from comfy.quant_ops import QuantizedTensor

from ...astad_core.errors import AstadError

SUPPORTED = (comfy.model_base.BaseModel, comfy.model_base.SDXL)  # SD1.5 and SD2 use the base class itself.
INJECTED_GRIDS = 2
VOTING_LAYERS = 3

Layer = tuple[str, int, int]  # ComfyUI's key: ("output", block, depth within the block)


class Layers(NamedTuple):
    strides: dict[Layer, int]  # The injected layers, with the latent pixels along one side of a token
    voting: list[Layer]


def family(model: ModelPatcher) -> str:
    return type(model.model.model_config).__name__


def find_layers(model: ModelPatcher) -> Layers:
    """The decoder's self-attentions on its two finest grids. The last three vote."""
    unet = model.model.diffusion_model
    if type(model.model) not in SUPPORTED:
        raise AstadError(f"ASTAD does not support {family(model)} models. Load an SD1.5, SD2 or SDXL checkpoint.")
    if unet.in_channels != unet.out_channels:
        raise AstadError(f"This {family(model)} model is an inpainting variant. Load the plain checkpoint.")

    stride = 2 ** sum(isinstance(module, Upsample) for block in unet.output_blocks for module in block)
    strides: dict[Layer, int] = {}
    for index, block in enumerate(unet.output_blocks):
        for module in block:
            if isinstance(module, SpatialTransformer):
                strides |= {("output", index, depth): stride for depth in range(len(module.transformer_blocks))}
            elif isinstance(module, Upsample):
                stride //= 2
    if not strides:
        raise AstadError(f"This {family(model)} model has no self-attention in its decoder. Load a full checkpoint.")
    finest = sorted(set(strides.values()))[:INJECTED_GRIDS]
    voting = [layer for layer, stride in strides.items() if stride == finest[0]][-VOTING_LAYERS:]
    return Layers({layer: stride for layer, stride in strides.items() if stride in finest}, voting)


def noise_levels(model: ModelPatcher) -> torch.Tensor:
    """The sigmas that the model takes, where a noisy latent is `clean + sigma * noise`."""
    sampling = model.get_model_object("model_sampling")
    if isinstance(sampling, comfy.model_sampling.CONST):
        raise AstadError(
            f"This {family(model)} model is set to flow sampling, which ASTAD does not support. "
            "Remove the ModelSampling node before it, or load an ordinary SD1.5, SD2 or SDXL checkpoint."
        )
    return sampling.sigmas.cpu()


def weights_fingerprint(model: ModelPatcher) -> str:
    """Tells checkpoints and LoRAs apart by a few values of every tensor, and survives reloading the same ones."""
    digest = hashlib.sha256()
    # Not `get_key_patches`, which fails on the scales that a quantised checkpoint adds to its state dict.
    for key, weight in model.model.diffusion_model.named_parameters(prefix="diffusion_model"):
        unpatched = model.backup[key].weight if key in model.backup else weight
        unpatched = model.hook_backup[key][0] if key in model.hook_backup else unpatched
        digest.update(repr((key, *_samples([unpatched, model.patches.get(key, [])]))).encode())
    return digest.hexdigest()


def _samples(value: Any) -> Iterator[float]:
    if isinstance(value, QuantizedTensor):
        yield from _samples(list(value.state_dict().values()))
    elif isinstance(value, torch.Tensor):
        yield from value.flatten()[:4].float().tolist()
    elif isinstance(value, float | int):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _samples(item)
    elif hasattr(value, "weights"):  # A LoRA or another adapter
        yield from _samples(value.weights)
