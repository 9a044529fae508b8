"""ASTAD Correct Labels. js/editor.js draws what this node sends, and writes `corrections`."""

from comfy_api.latest import io

from ..astad_core.tensors import to_pixels
from ..astad_core.transfer.corrections import match_paintings, read_paintings, signature, with_paintings
from ..astad_core.transfer.photos import Photos
from .publishing import described, published
from .sockets import CATEGORY, PHOTOS


class CorrectLabels(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADCorrectLabels",
            display_name="ASTAD Correct Labels",
            category=f"{CATEGORY}/prior",
            description="Shows each photo's inferred labels, and lets you correct them by clicking or painting.",
            search_aliases=["paint labels", "edit labels", "mask editor"],
            is_output_node=True,
            inputs=[
                PHOTOS.Input("photos", tooltip="From DINO Prior Extractor."),
                io.String.Input(
                    "corrections",
                    default="",
                    socketless=True,
                    extra_dict={"hidden": True},
                    tooltip="What you painted. The editor writes it, and the workflow keeps it.",
                ),
            ],
            outputs=[PHOTOS.Output("photos", tooltip="The photos, with your corrections as final.")],
        )

    @classmethod
    def execute(cls, photos: Photos, corrections: str) -> io.NodeOutput:
        matched = match_paintings(photos, read_paintings(corrections))
        corrected = with_paintings(photos, matched)
        views = [
            {
                "key": (painting.signature if painting else signature(photo)).hex(),
                "picture": published(to_pixels(photo.pixels)).name,
                "ids": published(photo.labels.numpy()).name,
            }
            for photo, painting in zip(photos.items, matched, strict=True)
        ]
        return io.NodeOutput(corrected, ui={"astad_photos": views, "astad_classes": described(photos.classes)})
