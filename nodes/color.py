"""ASTAD Color Transfer."""

from comfy_api.latest import io
from torch import Tensor

from ..astad_core.labels.maps import LabelMaps
from ..astad_core.tensors import as_planes, to_pixels
from ..astad_core.transfer.color import ColorRestyler
from ..astad_core.transfer.photos import Photos
from .restyled import restyled_results, with_prior_labels
from .sockets import (
    CATEGORY,
    PHOTOS,
    frame_inputs,
    from_image,
    restyled_outputs,
    strength_inputs,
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
                io.Float.Input(
                    "gamma",
                    default=ColorRestyler.gamma,
                    min=0.0,
                    max=50.0,
                    step=0.5,
                    tooltip="γ: how much of a class the frame and the photos must both show before it takes its own "
                    "colours, and not only the light. At 8, 0.4% of a picture counts half.",
                ),
            ],
            outputs=restyled_outputs(),
        )

    @classmethod
    def execute(
        cls, photos: Photos, frames: Tensor, labels: LabelMaps, strength: float, class_strengths: str, gamma: float
    ) -> io.NodeOutput:
        frames = from_image(frames).cpu()
        restyler = ColorRestyler(strength=strength, class_strengths=class_strengths, gamma=gamma)
        images = restyler.restyle(restyler.prepare(photos), frames, with_prior_labels(frames, labels, photos))
        for image in images:  # Save Image rounds down, so only whole levels make it write the command's bytes.
            image.copy_(as_planes(to_pixels(image))).div_(255)
        return io.NodeOutput(*restyled_results(frames, images, labels, photos))
