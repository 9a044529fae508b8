"""AirSim's recorder, whose names give the kind of image as a number and each image a time of its own."""

import re
from collections.abc import Sequence
from pathlib import Path

from .folders import Confine

_LOG = "airsim_rec.txt"
_IMAGE = re.compile(r"img_([^\t;]*)_(\d)_(\d+)\.\w+")
_KINDS = {"0": "rgb", "5": "segmentation"}


def airsim_spellings(base: Path, names: Sequence[str], confine: Confine) -> dict[str, str]:
    """Ordinary names for the images in each log, one line of which lists the images of one instant."""
    spellings = {}
    for log in (name for name in names if name.endswith(_LOG)):
        confine(base / log)
        folder = f"{log.removesuffix(_LOG)}images"
        for instant, line in enumerate((base / log).read_text("utf-8", "replace").splitlines()):
            for image in _IMAGE.finditer(line):
                camera, kind, _ = image.groups()
                spellings[f"{folder}/{image[0]}"] = f"{folder}/{camera}_{instant}_{_KINDS.get(kind, 'depth')}"
    return spellings
