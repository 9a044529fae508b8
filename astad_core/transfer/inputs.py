"""Checks on the frames and labels that users connect."""

import math
from collections.abc import Sequence

from torch import Tensor

from ..errors import AstadError
from ..labels.checks import require_same_size
from ..labels.maps import LabelMaps


def check_frames(frames: Tensor, labels: LabelMaps) -> None:
    """Refuse `frames` `[B, 3, H, W]` that their labels do not fit."""
    if len(frames) != len(labels.ids):
        raise AstadError(
            f"There are {len(frames)} frames but {len(labels.ids)} label maps. Connect one label map for each frame."
        )
    require_same_size(frames.shape[2:], labels.ids.shape[1:], labels=labels.names[0])
    if not frames.sum().isfinite():
        raise AstadError("The frames hold NaN or infinite values. Check the node that made them.")


def check_photo_labels(photos: Sequence[Tensor], label_maps: Sequence[Tensor]) -> None:
    """Refuse labels `[H, W]` that cannot belong to the first `photos` `[3, H', W']`. Their scale may differ."""
    if len(label_maps) > len(photos):
        raise AstadError(f"photo_labels holds {len(label_maps)} maps for {len(photos)} photos. Give at most one each.")
    for photo, ids in zip(photos, label_maps, strict=False):
        (height, width), (label_height, label_width) = photo.shape[1:], ids.shape
        if not math.isclose(width / height, label_width / label_height, rel_tol=0.02):
            raise AstadError(
                f"A photo is {width}×{height} but its photo_labels are {label_width}×{label_height}, another shape. "
                "Give the labels in the photos' order."
            )
