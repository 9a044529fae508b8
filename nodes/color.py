"""ASTAD Color Transfer."""

from comfy_api.latest import io
from torch import Tensor

from ..astad_core.labels.maps import LabelMaps
from ..astad_core.transfer.color import color_transfer
from ..astad_core.transfer.fidelity import fidelity
from ..astad_core.transfer.photos import Photos
from ..astad_core.transfer.strength import Strength
from .sockets import (
    CATEGORY,
    PHOTOS,
    frame_inputs,
    from_image,
    gamma_input,
    restyled_outputs,
    strength_inputs,
    to_image,
)


class ColorTransfer(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADColorTransfer",
            display_name="ASTAD Color Transfer",
            category=CATEGORY,
            description="Gives each class the light and colour that it has in the photos. Needs no checkpoint.",
            inputs=[
                PHOTOS.Input("photos", tooltip="From DINO Prior Extractor."),
                *frame_inputs(),
                *strength_inputs(),
                gamma_input(),
            ],
            outputs=restyled_outputs(),
        )

    @classmethod
    def execute(
        cls, photos: Photos, frames: Tensor, labels: LabelMaps, strength: float, class_strengths: str, gamma: float
    ) -> io.NodeOutput:
        frames = from_image(frames).cpu()
        images = color_transfer(frames, labels, photos, gamma, Strength(strength, class_strengths))
        return io.NodeOutput(to_image(images), labels, list(map(fidelity, frames, images, labels.ids)))
