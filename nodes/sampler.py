"""ASTAD Sampler."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
import torch.nn.functional as F
from comfy.model_patcher import ModelPatcher
from comfy_api.latest import io
from torch import Tensor

from ..astad_core.errors import AstadError
from ..astad_core.labels.classes import ClassSet
from ..astad_core.labels.maps import LabelMaps, resize_labels
from ..astad_core.labels.overlay import overlay
from ..astad_core.tensors import from_pixels, to_pixels
from ..astad_core.transfer.diffusion.full_size import Edit
from ..astad_core.transfer.diffusion.look import DiffusionLook
from ..astad_core.transfer.diffusion.restyler import DiffusionRestyler
from ..astad_core.transfer.sizing import resize
from .host.conditioning import Guidance
from .host.model import ComfyModel
from .patches import parts_of
from .restyled import restyled_results, with_prior_labels
from .sockets import (
    CATEGORY,
    REFERENCE,
    frame_inputs,
    from_image,
    restyled_outputs,
    seed_input,
    strength_inputs,
    to_image,
)


class Sampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADSampler",
            display_name="ASTAD Sampler",
            category=f"{CATEGORY}/method",
            description="Restyles labelled frames after the reference with a diffusion model, class by class.",
            inputs=[
                io.Model.Input("model", tooltip="The reference's model, after the ASTAD patches."),
                io.Vae.Input("vae", tooltip="The checkpoint's VAE."),
                io.Conditioning.Input("positive", tooltip="Usually an empty prompt. It may carry ControlNets."),
                io.Conditioning.Input("negative", optional=True, tooltip="Needed only when cfg is not 1."),
                REFERENCE.Input("reference", tooltip="From ASTAD Reference."),
                *frame_inputs(),
                seed_input("A frame's noise follows from this and the frame's name, not from its place in a batch."),
                *strength_inputs(),
                io.Float.Input(
                    "cfg",
                    default=1.0,
                    min=0.0,
                    max=30.0,
                    step=0.1,
                    advanced=True,
                    tooltip="Guidance. The method uses none (1); any other value doubles the time.",
                ),
                io.Boolean.Input(
                    "plain_decode",
                    default=DiffusionRestyler.plain_decode,
                    optional=True,
                    advanced=True,
                    tooltip="The paper's output: the decoded latent, scaled up. Signs and thin objects come out "
                    "blurred, and no class is 'light'.",
                ),
            ],
            outputs=[
                *restyled_outputs(),
                io.Image.Output("reference_map", tooltip="The reference's labels after voting, over the photo."),
                io.Mask.Output("alpha", tooltip="α: white where the frame took texture from the photo."),
                io.Latent.Output("latent", tooltip="The result at working size, before detail is restored."),
            ],
        )

    @classmethod
    def execute(
        cls,
        model: ModelPatcher,
        vae: Any,
        positive: list,
        reference: DiffusionLook,
        frames: Tensor,
        labels: LabelMaps,
        cfg: float,
        negative: list | None = None,
        **options: Any,
    ) -> io.NodeOutput:
        if negative is None and cfg != 1:
            raise AstadError(f"`cfg` is {cfg} but there is no negative conditioning. Connect one, or set `cfg` to 1.")
        frames = from_image(frames).cpu()
        adapter = ComfyModel(model, vae, Guidance(positive, negative or positive, cfg, len(frames)))
        if not adapter.has_weights_of(cast(ComfyModel, reference.model)):
            raise AstadError(
                "The reference was made with other weights. Give ASTAD Reference the same checkpoint and LoRAs."
            )

        restyler = DiffusionRestyler(model=adapter, parts=parts_of(model), **reference.options | options)
        inferred = with_prior_labels(frames, labels, reference.photos)
        restyler.check(reference, frames, inferred)
        edits = restyler.fit(reference, frames, inferred)
        images = restyler.apply(edits, frames, inferred)
        latents = torch.stack([edit.original.lerp(edit.edited, restyler.strength) for edit in edits])
        return io.NodeOutput(
            *restyled_results(frames, images, replace(labels, seeds=restyler.noise_seeds(labels)), reference.photos),
            to_image(_reference_maps(edits, inferred.classes)),
            _alpha_masks(edits, frames.shape[2:]),
            {"samples": adapter.codec.unscaled(latents).cpu()},
        )


def _reference_maps(edits: list[Edit], classes: ClassSet) -> Tensor:
    """`[B, 3, H, W]`, at the size of the first frame's reference."""
    height, width, _ = edits[0].reference_pixels.shape
    maps = []
    for edit in edits:
        pixels = edit.reference_pixels
        if pixels.shape[:2] != (height, width):
            pixels = to_pixels(resize(from_pixels(pixels)[None], (height, width))[0])
        maps.append(
            overlay(pixels, resize_labels(edit.reference_labels[None], (height, width))[0].cpu().numpy(), classes)
        )
    return from_pixels(np.stack(maps))


def _alpha_masks(edits: list[Edit], size: torch.Size) -> Tensor:
    alphas = torch.stack([edit.alpha for edit in edits]).clamp(0, 1).cpu()
    return F.interpolate(alphas[:, None], size, mode="bilinear")[:, 0]
