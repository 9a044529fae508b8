"""The road, its markings, the sidewalks and the grass beyond them."""

import numpy as np
from PIL import Image

from .canvas import CLASS_ID, EYE_HEIGHT, FARTHEST, Canvas
from .noise import smooth_noise

CENTRE_LINE = -1.8  # The camera drives in the right-hand lane.
LANE = 3.5
KERB = 5.7  # This and the next are measured from the centre line.
FRONTAGE = 9.3


def draw_ground(canvas: Canvas, crossing_z: float, rng: np.random.Generator) -> None:
    rows = np.arange(canvas.height - canvas.horizon, dtype=np.float32)[:, None] + 0.5
    z = canvas.focal * EYE_HEIGHT / rows  # [rows, 1]
    pixel = z / canvas.focal  # Metres across one pixel.
    x = (np.arange(canvas.width, dtype=np.float32) + 0.5 - canvas.centre) * pixel - CENTRE_LINE  # [rows, W]
    offset = np.abs(x)

    def stripe(distance: np.ndarray, half_width: float) -> np.ndarray:
        return np.clip((half_width - np.abs(distance)) / pixel + 0.5, 0, np.minimum(1, 2 * half_width / pixel))

    grit = smooth_noise(rng, (256, 256), cells=12, octaves=4)
    wear = grit[(z * 5).astype(int) % 256, (x * 14).astype(int) % 256]
    ahead = z - crossing_z
    lines = stripe(x, 0.07) * (z % 6 < 3) + stripe(offset - LANE, 0.06)
    zebra = stripe(x % 1.0 - 0.5, 0.26) * (offset < KERB - 0.6) * (np.abs(ahead) < 1.5)
    paint = np.where(np.abs(ahead) < 2.4, zebra, lines) * (0.85 + 0.1 * wear)
    asphalt = 92 + 5 * wear + 4 * np.cos(offset * (2 * np.pi / 1.75))  # Tyres darken two tracks in each lane.
    road = asphalt + (225 - asphalt) * paint

    joints = np.maximum(stripe(offset % 0.9 - 0.45, 0.015), (z % 0.9 < 0.07) * np.clip(1.5 - z / 14, 0, 1))
    paving = np.where(offset < KERB + 0.38, np.where(offset < KERB + 0.18, 112, 196), 166 - 36 * joints) + 5 * wear

    zone = (offset > KERB).astype(np.uint8) + (offset > FRONTAGE + 0.1)  # Road, sidewalk, grass.
    brightness = np.choose(zone, [road, paving, 125 + 14 * wear]).astype(np.float32)
    tints = np.array([(0.98, 0.99, 1.03), (1.04, 0.99, 0.93), (0.72, 1.0, 0.42)], np.float32)
    color = (tints.take(zone, axis=0) * brightness[..., None]).clip(0, 255).astype(np.uint8)
    kinds = [(CLASS_ID[kind], 0, 220, rough) for kind, rough in (("road", 90), ("sidewalk", 70), ("terrain", 255))]
    surface = np.array(kinds, np.uint8).take(zone, axis=0)
    surface[..., 1] = np.minimum(z, FARTHEST)
    canvas.color.paste(Image.fromarray(color), (0, canvas.horizon))
    canvas.surface.paste(Image.fromarray(surface), (0, canvas.horizon))
