"""Cars and people. Each function draws one with its nearest point on the ground at (x, z)."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from ..labels.formats import Color
from .canvas import Canvas, Material, Span, circle

PAINTS = [(176, 34, 36), (226, 228, 230), (36, 72, 140), (160, 166, 174), (44, 48, 56), (222, 172, 44), (48, 104, 100)]
_CLOTHES = [(190, 52, 48), (46, 78, 142), (226, 220, 206), (220, 164, 52), (56, 108, 82), (52, 52, 60)]
_SKINS = [(228, 180, 148), (188, 134, 98), (120, 80, 58)]
_RUBBER = Material("car", (22, 22, 24), 0.2)
_WINDOW = Material("car", (44, 58, 72), 0.4, roughness=0)


def _mirrored(half: list[Span]) -> list[Span]:
    return half + [(-x, y) for x, y in reversed(half)]


def car(canvas: Canvas, x: float, z: float, oncoming: bool, paints: Iterator[Color], rng: Random) -> None:
    paint = Material("car", next(paints), roughness=0.03)
    roof = rng.uniform(1.4, 1.58)
    canvas.cast_shadow((x - 1.25, x + 0.95), (z - 0.15, z + 4.3), 255)
    for side in (-1, 1):
        canvas.front((x + side * 0.6, x + side * 0.9), (0, 0.5), z + 0.7, _RUBBER)
    if abs(x) > 0.9:
        _car_flank(canvas, x, z, roof, paint)
    for side in (-1, 1):
        canvas.front((x + side * 0.86, x + side * 1.03), (1.0, 1.12), z + 2.4, paint.shaded(0.7))

    cabin, bright = z + 0.6, replace(paint, sun=1).shaded(1.1)
    canvas.cutout((x, 0, cabin), _mirrored([(0.84, 0.9), (0.66, roof - 0.06), (0.5, roof)]), bright)
    canvas.cutout((x, 0, cabin), _mirrored([(0.71, 1.04), (0.59, roof - 0.11), (0.45, roof - 0.08)]), _WINDOW)
    sheen = [(-0.2, 1.04), (0.1, 1.04), (0.36, roof - 0.09), (0.06, roof - 0.09)]
    canvas.cutout((x, 0, cabin), sheen, _WINDOW.shaded(1.45))
    canvas.polygon([(x - 0.84, 0.9, z), (x + 0.84, 0.9, z), (x + 0.8, 1, cabin), (x - 0.8, 1, cabin)], bright)
    canvas.cutout((x, 0, z), _mirrored([(0.8, 0.24), (0.9, 0.36), (0.9, 0.78), (0.83, 0.92)]), paint)
    canvas.cutout((x, 0, z), _mirrored([(0.8, 0.24), (0.9, 0.36), (0.9, 0.56)]), paint.shaded(0.72))
    canvas.front((x - 0.72, x + 0.72), (0.22, 0.34), z, _RUBBER.shaded(1.5))
    canvas.front((x - 0.24, x + 0.24), (0.43, 0.54), z, Material("car", (232, 230, 216), glow=(70, 66, 52)))

    lamp = Material("car", (186, 22, 22), glow=(230, 20, 12))
    if oncoming:
        lamp = Material("car", (240, 240, 228), glow=(255, 245, 215))
        canvas.front((x - 0.42, x + 0.42), (0.6, 0.78), z, _RUBBER)
        canvas.pool(canvas.lamplight, x, z - 3, 2, 230)
    for side in (-1, 1):
        outline = [(side * dx, y) for dx, y in ((0.5, 0.68), (0.87, 0.66), (0.86, 0.82), (0.54, 0.8))]
        canvas.cutout((x, 0, z), outline, lamp)


def _car_flank(canvas: Canvas, x: float, z: float, roof: float, paint: Material) -> None:
    """The side that faces the camera. Outlines are (along, height, distance from the car's middle)."""
    facing = -1 if x > 0 else 1

    def panel(outline: list[tuple[float, float, float]], material: Material) -> None:
        canvas.polygon([(x + facing * out, y, z + along) for along, y, out in outline], material)

    body = replace(paint, sun=0.8 if facing > 0 else 0.2).shaded(0.85)
    panel([(0.6, roof, -0.5), (0.6, roof, 0.5), (2.5, roof, 0.55), (2.5, roof, -0.55)], paint)
    panel([(0.6, 0.9, 0.84), (0.6, roof, 0.5), (2.5, roof, 0.55), (3.3, 0.9, 0.84)], body)
    panel([(0.85, 1.0, 0.82), (0.9, roof - 0.1, 0.66), (1.65, roof - 0.1, 0.66), (1.65, 1.0, 0.82)], _WINDOW)
    panel([(1.8, 1.0, 0.82), (1.8, roof - 0.1, 0.66), (2.45, roof - 0.1, 0.66), (3.0, 1.0, 0.82)], _WINDOW)
    panel(
        [(0, 0.26, 0.88), (0, 0.9, 0.85), (0.6, 1, 0.82), (3.2, 0.97, 0.85), (4.2, 0.78, 0.85), (4.2, 0.26, 0.88)], body
    )
    for axle in (3.35, 0.8):
        for radius, material in ((0.35, _RUBBER), (0.2, Material("car", (170, 174, 180)))):
            panel([(axle + along, 0.34 + up, 0.9) for along, up in circle(radius, 14)], material)


def person(canvas: Canvas, x: float, z: float, rng: Random) -> None:
    scale, stride = rng.uniform(0.94, 1.06), rng.uniform(0.08, 0.24)
    coat, skin = Material("person", rng.choice(_CLOTHES), roughness=0.4), Material("person", rng.choice(_SKINS))
    trousers = Material("person", rng.choice([(40, 48, 72), (44, 42, 44), (112, 98, 80)]))
    canvas.pool(canvas.shadow, x - 0.3, z, 0.45, 200)

    def part(outline: list[Span], material: Material) -> None:
        canvas.cutout((x, 0, z), [(scale * dx, scale * y) for dx, y in outline], material)

    for side in (-1, 1):
        foot = side * stride
        part([(0, 0.95), (side * 0.17, 0.95), (foot + side * 0.05, 0), (foot - side * 0.04, 0)], trousers)
        part([(side * 0.2, 1.44), (side * 0.3, 0.9), (side * 0.24, 0.88), (side * 0.13, 1.3)], coat.shaded(0.75))
        canvas.disc((x + side * 0.27 * scale, 0.85 * scale, z), 0.035, skin)
    part(_mirrored([(0.18, 0.86), (0.16, 1.1), (0.2, 1.43), (0.06, 1.51)]), coat)
    canvas.disc((x, 1.66 * scale, z), 0.105, Material("person", (48, 36, 30)))
    canvas.disc((x, 1.6 * scale, z), 0.085, skin)
