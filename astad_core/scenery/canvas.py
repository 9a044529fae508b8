"""A perspective canvas on which every stroke sets colour and label together, so the labels are exact."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL import Image, ImageDraw

from ..labels.classes import CITYSCAPES
from ..labels.formats import Color

Point = tuple[float, float, float]
Span = tuple[float, float]

CLASS_ID = {name: index for index, name in enumerate(CITYSCAPES.names)}
EYE_HEIGHT = 1.6
FARTHEST = 255  # Metres, so that depth fits in a byte.


@dataclass(frozen=True)
class Material:
    kind: str  # A Cityscapes class.
    color: Color
    sun: float = 0.6  # How squarely it faces the sun, 0..1.
    glow: Color = (0, 0, 0)  # What it emits after dark.
    roughness: float = 0.15

    def shaded(self, factor: float) -> "Material":
        red, green, blue = (min(255, round(channel * factor)) for channel in self.color)
        return replace(self, color=(red, green, blue))


class Canvas:
    """Later strokes cover earlier ones, so callers draw from far to near."""

    def __init__(self, width: int, height: int, vanishing_x: float) -> None:
        self.width, self.height = width, height
        self.focal = min(0.66 * width, 1.5 * height)
        self.centre, self.horizon = vanishing_x * width, round(0.56 * height)
        size = (width, height)
        self.color, self.glow = Image.new("RGB", size), Image.new("RGB", size)
        self.surface = Image.new("RGBA", size, (CLASS_ID["sky"], FARTHEST, 0, 0))  # Class, depth, sun, roughness.
        self.shadow, self.lamplight = Image.new("L", size), Image.new("L", size)  # Both fall on the ground.
        self._pens = [ImageDraw.Draw(layer) for layer in (self.color, self.glow, self.surface)]

    def project(self, x: float, y: float, z: float) -> tuple[float, float]:
        return self.centre + self.focal * x / z, self.horizon + self.focal * (EYE_HEIGHT - y) / z

    def polygon(self, points: Sequence[Point], material: Material) -> None:
        corners = [self.project(*point) for point in points]
        for pen, ink in zip(self._pens, _inks(material, points[0][2]), strict=True):
            pen.polygon(corners, ink)

    def cutout(self, origin: Point, outline: Sequence[Span], material: Material) -> None:
        """A flat shape that faces the camera, with its (x, y) outline relative to `origin`."""
        x, y, z = origin
        self.polygon([(x + dx, y + dy, z) for dx, dy in outline], material)

    def front(self, xs: Span, ys: Span, z: float, material: Material) -> None:
        """A rectangle that faces the camera."""
        self.polygon([(xs[0], ys[0], z), (xs[1], ys[0], z), (xs[1], ys[1], z), (xs[0], ys[1], z)], material)

    def side(self, x: float, ys: Span, zs: Span, material: Material) -> None:
        """An upright rectangle that runs along the street."""
        self.polygon([(x, ys[0], zs[0]), (x, ys[0], zs[1]), (x, ys[1], zs[1]), (x, ys[1], zs[0])], material)

    def disc(self, centre: Point, radius: float, material: Material) -> None:
        (u, v), pixels = self.project(*centre), radius * self.focal / centre[2]
        for pen, ink in zip(self._pens, _inks(material, centre[2]), strict=True):
            pen.ellipse((u - pixels, v - pixels, u + pixels, v + pixels), ink)

    def cast_shadow(self, xs: Span, zs: Span, darkness: int) -> None:
        corners = [self.project(x, 0, z) for x, z in ((xs[0], zs[0]), (xs[1], zs[0]), (xs[1], zs[1]), (xs[0], zs[1]))]
        ImageDraw.Draw(self.shadow).polygon(corners, darkness)

    def pool(self, layer: Image.Image, x: float, z: float, radius: float, strength: int) -> None:
        """A round patch of shadow or lamplight on the ground."""
        rim = [self.project(x + dx, 0, max(z + dz, 1)) for dx, dz in circle(radius, 16)]
        ImageDraw.Draw(layer).polygon(rim, strength)


def circle(radius: float, corners: int) -> list[Span]:
    angles = [math.tau * (index + 0.5) / corners for index in range(corners)]
    return [(radius * math.cos(angle), radius * math.sin(angle)) for angle in angles]


def _inks(material: Material, z: float) -> tuple[tuple[int, ...], ...]:
    surface = CLASS_ID[material.kind], min(int(z), FARTHEST), int(255 * material.sun), int(255 * material.roughness)
    return material.color, material.glow, surface
