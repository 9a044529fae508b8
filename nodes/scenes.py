"""ASTAD Street Scene."""

import numpy as np
import torch
from comfy_api.latest import io

from ..astad_core.labels.classes import CITYSCAPES
from ..astad_core.labels.maps import LabelMaps
from ..astad_core.scenes import LIGHTS, street_scene
from ..astad_core.transfer.display import from_pixels
from .host.models import with_progress
from .sockets import CATEGORY, LABELS, seed_input, to_image


class StreetScene(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADStreetScene",
            display_name="ASTAD Street Scene",
            category=f"{CATEGORY}/load",
            description="Draws labelled street scenes, to try the other nodes without any files.",
            inputs=[
                seed_input("Picks the street. The same seed gives the same street in every light."),
                io.Combo.Input("light", options=list(LIGHTS), tooltip="The time of day and the weather."),
                io.Int.Input("width", default=1024, min=64, max=4096, tooltip="In pixels."),
                io.Int.Input("height", default=512, min=64, max=4096, tooltip="In pixels."),
                io.Int.Input("count", default=1, min=1, max=32, tooltip="How many scenes, with consecutive seeds."),
            ],
            outputs=[
                io.Image.Output("image", tooltip="The scenes."),
                LABELS.Output("labels", tooltip="Their exact labels, in the 19 Cityscapes classes."),
            ],
        )

    @classmethod
    def execute(cls, seed: int, light: str, width: int, height: int, count: int) -> io.NodeOutput:
        seeds = range(seed, seed + count)
        pictures, ids = zip(*(street_scene(s, light, width, height) for s in with_progress(seeds, count)), strict=True)
        labels = LabelMaps(torch.from_numpy(np.stack(ids)), CITYSCAPES, tuple(f"scene-{s}" for s in seeds))
        return io.NodeOutput(to_image(from_pixels(np.stack(pictures))), labels)
