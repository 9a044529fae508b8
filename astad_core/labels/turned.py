"""Labels for a picture whose EXIF data says to turn it. Some tools label it upright, and others as it is stored."""

from pathlib import Path

from ..images import Pixels
from ..images.turning import UPRIGHT, read_orientation, turn_upright
from .checks import require_same_size
from .edges import edge_fit


def labels_for(rgb: Pixels, ids: Pixels, image: Path, label: Path) -> Pixels:
    """`ids` `[H, W]` turned to fit the upright picture `rgb`, by their size or else by their edges."""
    if (orientation := read_orientation(image)) != UPRIGHT and read_orientation(label) == UPRIGHT:
        ways = [way for way in (turn_upright(ids, orientation), ids) if way.shape == rgb.shape[:2]] or [ids]
        ids = ways[0] if len(ways) == 1 else max(ways, key=lambda way: edge_fit(rgb, way) or 0)
    require_same_size(rgb.shape[:2], ids.shape, image, label)
    return ids
