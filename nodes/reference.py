"""ASTAD Reference."""

from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy_api.latest import io

from ..astad_core.transfer.diffusion.restyler import DiffusionRestyler
from ..astad_core.transfer.photos import Photos
from .host.conditioning import Guidance
from .host.model import ComfyModel
from .sockets import CATEGORY, PHOTOS, REFERENCE, seed_input


class PrepareReference(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADReference",
            display_name="ASTAD Reference",
            category=f"{CATEGORY}/method",
            description="Runs the photos through the model once, for any number of frames, and sets the schedule.",
            inputs=[
                io.Model.Input("model", tooltip="After any LoRA, but before the three ASTAD patches."),
                io.Vae.Input("vae", tooltip="The checkpoint's VAE."),
                io.Conditioning.Input("conditioning", tooltip="Usually an empty prompt. ControlNets are left out."),
                PHOTOS.Input("photos", tooltip="From DINO Prior Extractor."),
                seed_input("Seeds the photos' noise."),
                io.Int.Input(
                    "steps",
                    default=DiffusionRestyler.steps,
                    min=4,
                    max=100,
                    tooltip="Each costs a frame two passes of the model.",
                ),
                io.Float.Input(
                    "megapixels",
                    default=DiffusionRestyler.megapixels,
                    min=0.01,
                    max=2.0,
                    step=0.01,
                    tooltip="The size that the model works at: 0.5 is 1024×512. Output is always at the frame's size.",
                ),
                io.Int.Input(
                    "start_timestep",
                    default=DiffusionRestyler.start_timestep,
                    min=101,
                    max=999,
                    advanced=True,
                    tooltip="How much noise the run starts from. Higher changes more and keeps less structure.",
                ),
                io.Boolean.Input(
                    "freeu", default=True, advanced=True, tooltip="The authors' FreeU variant. It affects SD1.5 only."
                ),
            ],
            outputs=[REFERENCE.Output("reference", tooltip="For ASTAD Sampler.")],
        )

    @classmethod
    def execute(
        cls, model: ModelPatcher, vae: Any, conditioning: list, photos: Photos, **options: Any
    ) -> io.NodeOutput:
        restyler = DiffusionRestyler(model=ComfyModel(model, vae, Guidance.for_photos(conditioning)), **options)
        return io.NodeOutput(restyler.prepare(photos))
