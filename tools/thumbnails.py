"""A picture for each template: strips of our generated scenes, chosen to say what goes in or what varies."""

import numpy as np
from PIL import Image

from astad_core.images import Pixels
from astad_core.labels.classes import CITYSCAPES
from astad_core.labels.overlay import overlay
from astad_core.scenes import street_scene

from .generate import ROOT

SIDE = 448
# Each strip is "seed light". "labels" and "overlay" stand for a light.
STRIPS = {
    "1-first-run": ["1 day", "1 dusk"],
    "color": ["3 day", "3 night"],
    "full-method": ["4 labels", "4 day", "4 dusk"],
    "several-references": ["5 day", "5 overcast", "5 dusk", "5 night"],
    "ablation": ["6 dusk", "6 overlay", "6 dusk", "6 overlay"],
    "dataset-batch": ["1 dusk", "3 dusk", "4 dusk", "5 dusk"],
    "dataset-batch-color": ["1 night", "3 night", "4 night", "5 night"],
    "train-and-score": ["2 overcast", "2 labels"],
}


def write_thumbnails() -> None:
    for name, strips in STRIPS.items():
        columns = np.array_split(np.arange(SIDE), len(strips))
        parts = [_picture(*strip.split())[:, own].copy() for strip, own in zip(strips, columns, strict=True)]
        for part in parts[1:]:
            part[:, :2] = 255
        Image.fromarray(np.hstack(parts)).save(ROOT / "workflows" / f"{name}.jpg", quality=85)


def _picture(seed: str, look: str) -> Pixels:
    rgb, ids = street_scene(int(seed), "day" if look in ("labels", "overlay") else look, SIDE, SIDE)
    return {"labels": CITYSCAPES.paint(ids), "overlay": overlay(rgb, ids, CITYSCAPES)}.get(look, rgb)
