"""Image files to and from arrays."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, PngImagePlugin

from .errors import AstadError
from .files import atomic_path

Pixels = NDArray[np.uint8]

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff"})
MAX_MEGAPIXELS = 64
FLAT_RANGE = 2  # JPEG adds a level or two to a flat colour.
# Over four times faster than the usual level 6, for files about 3% larger.
FAST_PNG: dict[str, Any] = {"format": "PNG", "compress_level": 1, "compress_type": zlib.Z_RLE}

# Editors write profiles and histories of over 1 MB, Pillow's limit for one chunk. Its limit for all text still holds.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image lazily. An oversized one is refused from its header, a damaged one when it is decoded."""
    try:
        with Image.open(path, formats=["PNG", "JPEG", "WEBP", "BMP", "TIFF"]) as image:
            if image.width * image.height > MAX_MEGAPIXELS * 1_000_000:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise AstadError(f"{path} is larger than the limit of {MAX_MEGAPIXELS} megapixels. Scale it down.") from None
    except FileNotFoundError:
        raise AstadError(f"{path} does not exist.") from None
    except AstadError:
        raise
    except Exception as error:  # Decoders raise nearly every kind of error on a damaged file.
        raise AstadError(f"{path} is not a readable image ({error}). Replace or remove it.") from error


def read_image(path: Path) -> Pixels:
    """Read a picture upright, as RGB `[H, W, 3]`."""
    with open_image(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I;16"):  # Pillow would clip these to white.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def is_flat(rgb: Pixels) -> bool:
    """Whether a picture `[H, W, 3]` is one colour, as when a simulator drops a frame."""
    # A few rows clear nearly every picture at once.
    return all(np.ptp(rows[..., channel]) <= FLAT_RANGE for rows in (rgb[::32], rgb) for channel in range(3))


def write_png(path: Path, pixels: Pixels, texts: Mapping[str, str] = {}) -> None:
    """Write RGB `[H, W, 3]` or single-channel `[H, W]` pixels atomically. `texts` go into the header, in order."""
    header = PngImagePlugin.PngInfo()
    for key, text in texts.items():
        header.add_text(key, text)
    with atomic_path(path) as scratch:
        Image.fromarray(pixels).save(scratch, pnginfo=header, **FAST_PNG)
