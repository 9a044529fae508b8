"""Any picture as upright 8-bit sRGB."""

import io
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from ..errors import AstadError
from .deep import is_16_bit_color, read_16_bit_color, read_deep_grey, read_deep_tiff, to_8_bits
from .opening import TIFF_SUFFIXES, Pixels, open_image
from .turning import orientation_of, turn_upright

FLAT_RANGE = 2  # JPEG adds a level or two to a flat colour.


def read_image(path: Path, at_least: tuple[int, int] | None = None) -> Pixels:
    """Read a picture as RGB `[H, W, 3]`. Given the (width, height) that is enough, a JPEG is read small and fast."""
    try:
        with open_image(path) as image:
            if at_least:
                image.draft("RGB", at_least)
            return np.array(_in_srgb(_upright_8_bits(image, path), image.info.get("icc_profile")))
    except AstadError as error:
        if path.suffix.lower() not in TIFF_SUFFIXES or not isinstance(error.__cause__, UnidentifiedImageError):
            raise
    return to_8_bits(read_deep_tiff(path))


def is_flat(rgb: Pixels) -> bool:
    """Whether a picture `[H, W, 3]` is one colour, as when a simulator drops a frame."""
    # A few rows clear nearly every picture at once.
    return all(np.ptp(rows[..., channel]) <= FLAT_RANGE for rows in (rgb[::32], rgb) for channel in range(3))


def _upright_8_bits(image: Image.Image, path: Path) -> Image.Image:
    if is_16_bit_color(image):
        values: NDArray[Any] = read_16_bit_color(path, str(image.format).lower())[..., :3]
        return Image.fromarray(turn_upright(to_8_bits(values), orientation_of(image)))
    ImageOps.exif_transpose(image, in_place=True)
    return Image.fromarray(to_8_bits(read_deep_grey(image))) if image.mode[0] in "IF" else image


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L" if image.mode == "LA" else "RGB")
    if profile and (transform := _to_srgb(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if there is nothing to do. Like every viewer, this takes a picture with an unusable profile for sRGB."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB IEC61966"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
