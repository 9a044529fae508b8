"""Reading one frame to be restyled."""

import numpy as np

from ..errors import AstadError
from ..frames.frame import Frame
from ..images import Pixels, is_flat
from ..labels.classes import UNLABELLED
from ..labels.dataset import Dataset


def read_frame(dataset: Dataset, frame: Frame) -> tuple[Pixels, Pixels]:
    """RGB `[H, W, 3]` and class ids `[H, W]`, which are all UNLABELLED if the frame has no label map."""
    if frame.label:
        rgb, ids = dataset.read(frame)
    else:
        rgb = dataset.read_picture(frame)
        ids = np.full(rgb.shape[:2], UNLABELLED, np.uint8)
    if is_flat(rgb):
        raise AstadError(f"{frame.image} is one flat colour. Render it again, or remove it.")
    return rgb, ids
