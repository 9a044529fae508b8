"""Small copies of a job's photos with their inferred labels, kept in its folder for the report."""

from contextlib import suppress
from pathlib import Path

import torch

from ..errors import AstadError
from ..labels.classes import ClassSet
from ..labels.maps import resize_labels
from ..storage import TensorFile
from ..tensors import from_pixels, to_pixels
from ..transfer.photos import Photo, Photos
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
    PHOTOS_FILE.save(path, tensors, {"bank": bank, "count": len(photos.items), "classes": photos.classes.to_dict()})


def kept_photos(path: Path) -> Photos | None:
    """There are none until a frame has been restyled."""
    try:
        tensors, details = PHOTOS_FILE.load(path)
    except AstadError:
        return None
    pairs = ((from_pixels(tensors[f"rgb {i}"].numpy()), tensors[f"ids {i}"]) for i in range(details["count"]))
    return Photos(tuple(Photo(rgb, ids, ids) for rgb, ids in pairs), ClassSet.from_dict(details["classes"]))
