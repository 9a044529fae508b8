"""ASTAD Street Scene."""

from itertools import cycle

import numpy as np
import torch
from comfy_api.latest import io

from ..astad_core.labels.classes import CITYSCAPES
from ..astad_core.labels.maps import LabelMaps
from ..astad_core.scenes import LIGHTS, street_scene
from ..astad_core.tensors import from_pixels
from .host.models import with_progress
from .sockets import CATEGORY, LABELS, seed_input, to_image

VARIED = "varied"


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
                io.Combo.Input(
                    "light", options=[*LIGHTS, VARIED], tooltip=f"The time of day and weather. {VARIED}: each in turn."
                ),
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
        lights = cycle(LIGHTS if light == VARIED else [light])
        scenes = (street_scene(own, next(lights), width, height) for own in with_progress(seeds, count))
        pictures, ids = zip(*scenes, strict=True)
        labels = LabelMaps(torch.from_numpy(np.stack(ids)), CITYSCAPES, tuple(f"scene-{s}" for s in seeds))
        return io.NodeOutput(to_image(from_pixels(np.stack(pictures))), labels)
