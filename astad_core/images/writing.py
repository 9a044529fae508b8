"""Arrays to image files, written atomically."""

import io
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image, PngImagePlugin

from ..errors import AstadError
from ..files import atomic_path
from .opening import TIFF_SUFFIXES, Pixels, open_image
from .turning import UPRIGHT, orientation_of, turn_back

# Over four times faster than the usual level 6, for files about 3% larger.
FAST_PNG: dict[str, Any] = {"format": "PNG", "compress_level": 1, "compress_type": zlib.Z_RLE}
_FINE_JPEG = {"format": "JPEG", "quality": 95, "subsampling": 0}
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "PNG": FAST_PNG,
    "JPEG": _FINE_JPEG,
    "MPO": _FINE_JPEG,
    "WEBP": {"format": "WEBP", "lossless": True, "method": 1, "exact": True},
    "AVIF": {"format": "AVIF", "quality": 90},
    "HEIF": {"format": "HEIF", "quality": 90},
}


def png_bytes(pixels: Pixels) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, **FAST_PNG)
    return encoded.getvalue()


def write_png(path: Path, pixels: Pixels, texts: Mapping[str, str] = {}) -> None:
    """Write RGB `[H, W, 3]` or single-channel `[H, W]` pixels. `texts` go into the header, in order."""
    header = PngImagePlugin.PngInfo()
    for key, text in texts.items():
        header.add_text(key, text)
    with atomic_path(path) as scratch:
        Image.fromarray(pixels).save(scratch, pnginfo=header, **FAST_PNG)


def bytes_like(rgb: Pixels, source: Path) -> bytes:
    """Encode upright RGB `[H, W, 3]` in the file type of `source`, with 8 bits a channel.

    The pixels are stored turned as the source's are, so that its boxes and masks still fit. Its alpha channel is kept.
    """
    kind, orientation, alpha = _storage(source)
    image = Image.fromarray(turn_back(rgb, orientation))
    if alpha is not None and alpha.size == image.size:
        image.putalpha(alpha)
    options = dict(_SAVE_OPTIONS.get(kind, {"format": kind}))
    if orientation != UPRIGHT:
        options["exif"] = Image.Exif()
        options["exif"][ExifTags.Base.Orientation] = orientation
    encoded = io.BytesIO()
    image.save(encoded, **options)
    return encoded.getvalue()


def _storage(source: Path) -> tuple[str, int, Image.Image | None]:
    """The file type, the orientation and the alpha channel."""
    try:
        with open_image(source) as image:
            kind, orientation = str(image.format), orientation_of(image)
            return kind, orientation, image.getchannel("A") if image.mode == "RGBA" else None
    except AstadError:
        if source.suffix.lower() not in TIFF_SUFFIXES:
            raise
        return "TIFF", UPRIGHT, None  # Its colours are floats, which Pillow does not open.
