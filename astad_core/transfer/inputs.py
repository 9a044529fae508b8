"""Checks on the frames and labels that users connect."""

from torch import Tensor

from ..errors import AstadError
from ..labels.maps import LabelMaps


def check_frames(frames: Tensor, labels: LabelMaps) -> None:
    """Refuse `frames` `[B, 3, H, W]` that their labels do not fit."""
    if len(frames) != len(labels.ids):
        raise AstadError(
            f"There are {len(frames)} frames but {len(labels.ids)} label maps. Connect one label map for each frame."
        )
    if frames.shape[2:] != labels.ids.shape[1:]:
        (height, width), (label_height, label_width) = frames.shape[2:], labels.ids.shape[1:]
        raise AstadError(
            f"The frame is {width}×{height} but its labels ({labels.names[0]}) are {label_width}×{label_height}. "
            "Use the labels that belong to this frame, and resize neither."
        )
    if not frames.sum().isfinite():
        raise AstadError("The frames hold NaN or infinite values. Check the node that made them.")
