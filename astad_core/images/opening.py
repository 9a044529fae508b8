"""Opening an image file, so that whatever is wrong with it becomes one clear error."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

from ..errors import AstadError

Pixels = NDArray[np.uint8]

TIFF_SUFFIXES = frozenset({".tif", ".tiff"})
HEIF_SUFFIXES = frozenset({".heic", ".heif", ".hif"})
IMAGE_SUFFIXES = TIFF_SUFFIXES | HEIF_SUFFIXES | {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".bmp", ".ppm"}
MAX_MEGAPIXELS = 64

_DECODERS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "PPM", "AVIF", "HEIF")

# Editors write profiles and histories of over 1 MB, Pillow's limit for one chunk. Its limit for all text still holds.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)


@contextmanager
def decoding(path: Path, kind: str = "image") -> Iterator[None]:
    """Blame `path` for any error in the block. Decoders raise nearly every kind on a damaged file."""
    try:
        yield
    except AstadError:
        raise
    except Image.DecompressionBombError:
        raise AstadError(f"{path} is larger than the limit of {MAX_MEGAPIXELS} megapixels. Scale it down.") from None
    except FileNotFoundError:
        raise AstadError(f"{path} does not exist.") from None
    except Exception as error:
        raise AstadError(f"{path} is not a readable {kind} ({error}). Replace or remove it.") from error


def require_moderate_size(width: int, height: int) -> None:
    """For use inside `decoding`, which words the error."""
    if width * height > MAX_MEGAPIXELS * 1_000_000:
        raise Image.DecompressionBombError


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image lazily. An oversized one is refused from its header, a damaged one when it is decoded."""
    Image.init()
    if path.suffix.lower() in HEIF_SUFFIXES and not _heif_is_installed():
        raise AstadError(f"{path} is a HEIC file. Run `pip install pillow-heif` in this Python, or export it as JPEG.")
    with decoding(path), Image.open(path, formats=[name for name in _DECODERS if name in Image.OPEN]) as image:
        require_moderate_size(*image.size)
        yield image


@cache
def _heif_is_installed() -> bool:
    """A ComfyUI may lack it. It is not in requirements.txt, since installing it can replace ComfyUI's Pillow."""
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        return False
    register_heif_opener()
    return True
