"""Checks on the frames and labels that users connect."""

from torch import Tensor

from ..errors import AstadError
from ..labels.checks import require_same_size
from ..labels.maps import LabelMaps
from ..tensors import is_finite


def check_frames(frames: Tensor, labels: LabelMaps) -> None:
    """Refuse `frames` `[B, 3, H, W]` that their labels do not fit."""
    if len(frames) != len(labels.ids):
        raise AstadError(
            f"There are {len(frames)} frames but {len(labels.ids)} label maps. Connect one label map for each frame."
        )
    require_same_size(frames.shape[2:], labels.ids.shape[1:], labels=labels.names[0])
    if not is_finite(frames):
        raise AstadError("The frames hold NaN or infinite values. Check the node that made them.")
