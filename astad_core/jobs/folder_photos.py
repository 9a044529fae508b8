"""Small copies of a job's photos with their inferred labels, kept in its folder for the report."""

from contextlib import suppress
from pathlib import Path

import torch

from ..errors import AstadError
from ..images import Pixels
from ..labels.maps import resize_labels
from ..storage import TensorFile
from ..tensors import to_pixels
from ..transfer.photos import Photos
from ..transfer.sizing import shrink_to

PHOTOS_NAME = ".photos.safetensors"
PHOTOS_FILE = TensorFile("set of photos", 1, "Delete it.")
MEGAPIXELS = 0.25


def keep_photos(path: Path, photos: Photos, bank: str | None) -> None:
    """Does nothing if they are there already, labelled by the same `bank`."""
    with suppress(AstadError):
        if PHOTOS_FILE.details(path)["bank"] == bank:
            return
    tensors = {}
    for index, photo in enumerate(photos.items):
        small = shrink_to(photo.pixels[None], MEGAPIXELS)[0]
        tensors[f"rgb {index}"] = torch.from_numpy(to_pixels(small))
        tensors[f"ids {index}"] = resize_labels(photo.labels[None], (small.shape[1], small.shape[2]))[0].clone()
    PHOTOS_FILE.save(path, tensors, {"bank": bank, "count": len(photos.items)})


def kept_photos(path: Path) -> list[tuple[Pixels, Pixels]]:
    """Each photo's RGB `[H, W, 3]` and class ids `[H, W]`. There are none until a frame has been restyled."""
    try:
        tensors, details = PHOTOS_FILE.load(path)
    except AstadError:
        return []
    return [(tensors[f"rgb {index}"].numpy(), tensors[f"ids {index}"].numpy()) for index in range(details["count"])]
