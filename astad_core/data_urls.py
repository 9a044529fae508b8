"""Pictures for pages that must stand alone."""

import base64
import io
import math

from PIL import Image

from .images import Pixels


def data_url(rgb: Pixels, largest: tuple[int, int] = (640, 640)) -> str:
    """RGB `[H, W, 3]` as a JPEG that fits within `largest` (width, height)."""
    picture = Image.fromarray(rgb)
    scale = min(1, largest[0] / picture.width, largest[1] / picture.height)
    # Pillow's own thumbnail of a very thin picture is empty.
    picture = picture.resize((math.ceil(picture.width * scale), math.ceil(picture.height * scale)), reducing_gap=1.0)
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
