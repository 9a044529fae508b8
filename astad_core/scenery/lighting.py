"""Turn a drawn canvas into a picture: sun, sky, shadows, lamps, haze and grain."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from ..images import Pixels
from .canvas import CLASS_ID, Canvas
from .noise import Field, smooth_noise

Tint = tuple[float, float, float]


@dataclass(frozen=True)
class Light:
    ambient: Tint  # This and `sun` multiply a surface's colour.
    sun: Tint
    zenith: Tint  # These three are colours, 0..255.
    horizon: Tint
    cloud: Tint
    cloud_cover: float
    visibility: float  # Metres.
    lamps: float


LIGHTING = {
    "day": Light((0.66, 0.71, 0.82), (0.5, 0.42, 0.24), (62, 128, 214), (190, 214, 236), (252, 252, 250), 0.2, 330, 0),
    "overcast": Light(
        (0.7, 0.73, 0.76), (0.1, 0.1, 0.1), (158, 166, 178), (204, 208, 212), (214, 217, 222), 0.5, 130, 0
    ),
    "dusk": Light(
        (0.4, 0.37, 0.5), (0.52, 0.27, 0.03), (58, 66, 130), (252, 168, 108), (240, 142, 128), 0.25, 300, 0.6
    ),
    "night": Light((0.19, 0.23, 0.35), (0.03, 0.03, 0.05), (6, 10, 28), (36, 42, 70), (40, 44, 64), 0.2, 220, 1),
}
_LAMP_TINT = np.array([0.72, 0.54, 0.28], np.float32)[:, None, None]


def develop(canvas: Canvas, light: Light, rng: np.random.Generator) -> Pixels:
    """The lit picture `[H, W, 3]`. The work is on planes `[3, H, W]`, which broadcast several times faster."""
    kind, depth, sun, roughness = _planes(canvas.surface)
    size, below = (canvas.width, canvas.height), slice(canvas.horizon, None)
    on_ground = np.isin(kind[below], [CLASS_ID[name] for name in ("road", "sidewalk", "terrain")], kind="sort")
    shadow = np.zeros_like(sun)
    shadow[below] = _planes(_blurred(canvas.shadow, canvas.focal / 400))[0, below] * on_ground / 255

    illumination = _column(light.sun) * (sun / 255 * (1 - shadow)) + _column(light.ambient)
    if light.lamps:
        lamplight = np.full_like(sun, 0.16)
        lamplight[below] += _planes(_blurred(canvas.lamplight, canvas.focal / 70))[0, below] * on_ground / 255
        illumination += light.lamps * _LAMP_TINT * lamplight
    texture = rng.random(sun.shape, np.float32) - 0.5 + 0.2 * smooth_noise(rng, size, cells=40, octaves=3)
    picture = _planes(canvas.color) * illumination
    picture *= (1 + texture * roughness * (0.45 / 255)) * (1 - 0.5 * shadow**6)  # Darkest right under a car.
    picture += (_column(light.horizon) - picture) * (1 - np.exp(depth / -light.visibility))

    above = slice(None, canvas.horizon)
    np.copyto(picture[:, above], _sky(canvas, light, rng), where=kind[above] == CLASS_ID["sky"])
    lit = Image.merge("RGB", [Image.fromarray(plane) for plane in picture.clip(0, 255).astype(np.uint8)])
    if light.lamps:
        glow = canvas.glow.point(lambda value: round(value * light.lamps))
        lit = ImageChops.screen(lit, ImageChops.lighter(glow, _blurred(glow, canvas.focal / 90)))
    return np.array(lit)


def _sky(canvas: Canvas, light: Light, rng: np.random.Generator) -> Field:
    altitude = np.linspace(1, 0, canvas.horizon, dtype=np.float32)[:, None]
    clear = _column(light.horizon) + (_column(light.zenith) - _column(light.horizon)) * altitude**0.9
    clouds = smooth_noise(rng, (canvas.width, canvas.horizon), cells=7, octaves=5)
    cover = np.clip(0.45 * clouds + 2 * light.cloud_cover - 0.45, 0, 1) * np.minimum(1, 3 * altitude)
    return clear + (_column(light.cloud) - clear) * (cover * cover * (3 - 2 * cover))


def _blurred(image: Image.Image, radius: float) -> Image.Image:
    """A wide blur costs less at a smaller size, and looks the same."""
    step = max(1, int(radius / 2))
    small = image.reduce(step).filter(ImageFilter.GaussianBlur(radius / step))
    return small.resize(image.size, Image.Resampling.BILINEAR)


def _planes(image: Image.Image) -> Field:
    return np.array([np.asarray(band) for band in image.split()], np.float32)


def _column(tint: Tint) -> Field:
    return np.array(tint, np.float32)[:, None, None]
