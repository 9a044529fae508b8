"""Images with more than 8 bits a channel."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import AstadError
from .opening import Pixels, decoding, require_moderate_size

TILE_WIDTH, SAMPLE_FORMAT = 322, 339  # TIFF tags
SENSOR_BITS = (8, 10, 12, 14, 16, 24, 31, 32)
FLOAT_HEADROOM = 8  # Highlights may be this many times as bright as a white of 1.0.


def is_16_bit_color(image: Image.Image) -> bool:
    """Pillow keeps only the high bytes of these."""
    tiles = getattr(image, "tile", ()) if image.format in ("PNG", "TIFF") else ()
    if TILE_WIDTH in getattr(image, "tag_v2", ()):  # FFmpeg would return these scrambled.
        return False
    return image.mode in ("RGB", "RGBA") and any(";16" in str(raw_mode) for *_, raw_mode in tiles)


def read_16_bit_color(path: Path, codec: str) -> NDArray[Any]:
    """The stored numbers `[H, W, C]` of a "png" or "tiff" file."""
    import av

    decoder: Any = av.CodecContext.create(codec, "r")
    [frame] = decoder.decode(av.Packet(path.read_bytes())) + decoder.decode(None)
    require_moderate_size(frame.width, frame.height)
    return frame.to_ndarray()


def read_deep_grey(image: Image.Image) -> NDArray[Any]:
    """The stored numbers `[H, W]`. Pillow takes all 32-bit integers for signed."""
    is_unsigned = image.mode == "I" and getattr(image, "tag_v2", {}).get(SAMPLE_FORMAT, (1,)) == (1,)
    return np.asarray(image).view(np.uint32) if is_unsigned else np.asarray(image)


def read_deep_tiff(path: Path) -> NDArray[Any]:
    """The stored numbers `[H, W, 3]` of a file that Pillow has no mode for, such as colours in floats."""
    try:
        from tifffile import TiffFile
    except ImportError:
        raise AstadError(f"{path} is an unusual TIFF. Run `pip install tifffile` in this Python.") from None
    with decoding(path), TiffFile(path) as file:
        page = file.pages.first
        require_moderate_size(page.imagewidth, page.size // page.imagewidth // min(page.samplesperpixel, 4))
        values = (
            np.moveaxis(page.asarray(), page.axes.index("S"), -1) if "S" in page.axes else page.asarray()[..., None]
        )
        return values[..., :3] if values.shape[-1] >= 3 else values[..., [0, 0, 0]]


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
        if values.itemsize == 2 and not ((values % 257).any() and (values % 256).any()):
            return 65535  # 8 bits were stretched or shifted to fill all 16, so this picture is just dark.
    return next((2**bits - 1 for bits in SENSOR_BITS if brightest < 2**bits), int(brightest))
