"""Images with more than 8 bits a channel."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .opening import Pixels, require_moderate_size

SENSOR_BITS = (8, 10, 12, 14, 16, 24, 31, 32)
FLOAT_HEADROOM = 8  # Highlights may be this many times as bright as a white of 1.0.


def is_16_bit_color(image: Image.Image) -> bool:
    """Pillow keeps only the high bytes of these."""
    tiles = getattr(image, "tile", ()) if image.format in ("PNG", "TIFF") else ()
    return image.mode in ("RGB", "RGBA") and any(";16" in str(raw_mode) for *_, raw_mode in tiles)


def read_deep_color(path: Path, codec: str) -> NDArray[Any]:
    """The stored numbers `[H, W, C]` of a "png" or "tiff" file."""
    import av

    decoder: Any = av.CodecContext.create(codec, "r")
    [frame] = decoder.decode(av.Packet(path.read_bytes())) + decoder.decode(None)
    require_moderate_size(frame.width, frame.height)
    return frame.to_ndarray()


def to_8_bits(values: NDArray[Any]) -> Pixels:
    values = np.nan_to_num(values, posinf=0, neginf=0)
    return (values.astype(np.float32) * (255 / _white(values))).round().clip(0, 255).astype(np.uint8)


def _white(values: NDArray[Any]) -> int:
    """Files do not say how much of their range a camera used, so it is the least usual range that holds the values."""
    if values.dtype.kind == "f":
        brightest = float(np.quantile(values[::4, ::4], 0.99))
        if brightest <= FLOAT_HEADROOM:
            return 1
    else:
        brightest = int(values.max())
        if values.itemsize == 2 and not ((values % 257).any() and (values % 16).any()):
            return 65535  # Fewer bits were stretched or shifted to fill all 16, so this picture is just dark.
    return next((2**bits - 1 for bits in SENSOR_BITS if brightest < 2**bits), int(brightest))
