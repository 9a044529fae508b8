"""Pictures for pages that must stand alone."""

import base64
import io

from PIL import Image

from .images import Pixels


def data_url(rgb: Pixels, largest: tuple[int, int] = (640, 640)) -> str:
    """RGB `[H, W, 3]` as a JPEG that fits within `largest` (width, height)."""
    picture = Image.fromarray(rgb)
    picture.thumbnail(largest, reducing_gap=1.0)
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
