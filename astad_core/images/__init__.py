"""Image files to and from arrays."""

from .opening import IMAGE_SUFFIXES, Pixels, open_image
from .reading import is_flat, read_image
from .writing import FAST_PNG, bytes_like, png_bytes, write_png

__all__ = [
    "FAST_PNG",
    "IMAGE_SUFFIXES",
    "Pixels",
    "bytes_like",
    "is_flat",
    "open_image",
    "png_bytes",
    "read_image",
    "write_png",
]
