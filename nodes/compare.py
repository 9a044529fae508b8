"""ASTAD Compare. js/compare.js draws what this node sends."""

from collections import deque
from pathlib import Path
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..astad_core.images import Pixels
from ..astad_core.labels.maps import LabelMaps
from ..astad_core.tensors import to_pixels
from ..astad_core.transfer.fidelity import fidelity
from ..astad_core.transfer.inputs import check_frames
from ..astad_core.transfer.photos import Photos, class_shares
from .publishing import described, published
from .sockets import CATEGORY, LABELS, PHOTOS, from_image

MAX_SHOWN = 8
MAX_KEPT_FILES = 1024
_KEPT: deque[Path] = deque()


class Compare(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADCompare",
            display_name="ASTAD Compare",
            category=CATEGORY,
            description=f"Shows up to {MAX_SHOWN} frames before and after, with labels, α and each class's share.",
            is_output_node=True,
            inputs=[
                io.Image.Input("before", tooltip="The original frames."),
                io.Image.Input("after", tooltip="The restyled frames."),
                LABELS.Input("labels", tooltip="For the overlay, the legend and the names under the pointer."),
                PHOTOS.Input("photos", optional=True, tooltip="Adds each class's share in the photos to the legend."),
                io.Mask.Input("alpha", optional=True, tooltip="ASTAD Sampler's α, as another overlay."),
            ],
        )

    @classmethod
    def execute(
        cls, before: Tensor, after: Tensor, labels: LabelMaps, photos: Photos | None = None, alpha: Tensor | None = None
    ) -> io.NodeOutput:
        before, after, classes = from_image(before).cpu(), from_image(after).cpu(), labels.classes
        check_frames(before, labels)
        check_frames(after, labels)
        if photos:
            photos.check_classes(classes)
        in_photos = class_shares([photo.labels for photo in photos.items], classes).tolist() if photos else None
        uncovered = photos.uncovered() if photos else []

        def view(index: int) -> dict[str, Any]:
            ids = labels.ids[index]
            return {
                "name": labels.names[index],
                "fidelity": fidelity(before[index], after[index], ids),
                "before": _shown(to_pixels(before[index])),
                "after": _shown(to_pixels(after[index])),
                "ids": _shown(ids.numpy()),
                "alpha": None if alpha is None else _shown(to_pixels(alpha[index % len(alpha), None])[..., 0]),
                "classes": described(classes),
                "in_frame": class_shares([ids], classes).tolist(),
                "in_photos": in_photos,
                "uncovered": uncovered,
            }

        return io.NodeOutput(ui={"astad_compare": [view(index) for index in range(min(len(before), MAX_SHOWN))]})


def _shown(pixels: Pixels) -> str:
    """The picture's name for `/view`. The oldest are deleted, or a run over a whole dataset would fill the disk."""
    _KEPT.append(published(pixels))
    if len(_KEPT) > MAX_KEPT_FILES:
        _KEPT.popleft().unlink(missing_ok=True)
    return _KEPT[-1].name
