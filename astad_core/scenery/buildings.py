"""What lines the street: houses with shops, small parks, and a skyline."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from random import Random

from .canvas import Canvas, Material, Span
from .furniture import tree
from .ground import CENTRE_LINE, FRONTAGE

_PLASTER = [(214, 196, 165), (176, 104, 82), (226, 218, 204), (150, 156, 166), (206, 164, 112), (148, 96, 84)]
_AWNINGS = [(168, 52, 48), (44, 98, 88), (48, 74, 122), (206, 150, 58)]
_ROOM_LIGHTS = [(235, 175, 90), (240, 205, 135), (190, 130, 65), (150, 180, 205)]
_REFLECTIONS = [(42, 54, 68), (56, 72, 92), (70, 92, 116), (90, 116, 144)]
_STOREY, _SHOP_HEIGHT, _DEPTH = 3.1, 3.9, 16


def draw_skyline(canvas: Canvas, rng: Random) -> None:
    for index in range(-9, 9):
        x, z, height = index * 11 + rng.uniform(-4, 4), rng.uniform(190, 250), rng.uniform(12, 44)
        tower = Material("building", rng.choice(_PLASTER), sun=0.3).shaded(0.8)
        canvas.front((x, x + 15), (0, height), z, tower)
        for _ in range(12):
            left, bottom = x + 1 + 2.2 * rng.randrange(6), 1 + 3 * rng.randrange(int(height / 3))
            canvas.front((left, left + 0.9), (bottom, bottom + 1), z, _glass(rng, 0.7))


def draw_frontage(canvas: Canvas, side: int, has_park: bool, rng: Random) -> None:
    """One side of the street: `side` is -1 for the left, which is in the sun, and 1 for the right."""
    x = CENTRE_LINE + side * FRONTAGE
    lots, z = [], rng.uniform(4, 7)
    while z < 115:
        lots.append((z, z := z + rng.uniform(9, 15)))
    for index, zs in reversed(list(enumerate(lots))):
        if has_park and index == 1:
            _park(canvas, x, side, zs, rng)
        else:
            _house(canvas, x, side, zs, rng)


def _glass(rng: Random, lit_chance: float) -> Material:
    glow = rng.choice(_ROOM_LIGHTS) if rng.random() < lit_chance else (0, 0, 0)
    return Material("building", rng.choice(_REFLECTIONS), 0.4, glow, 0.1)


def _bays(span: Span, spacing: float, fill: float) -> Iterator[Span]:
    count = max(1, int(abs(span[1] - span[0]) / spacing))
    step = (span[1] - span[0]) / count
    for index in range(count):
        middle = span[0] + (index + 0.5) * step
        yield middle - fill * step / 2, middle + fill * step / 2


def _house(canvas: Canvas, x: float, side: int, zs: Span, rng: Random) -> None:
    storeys = rng.randint(1, 4)
    height = _SHOP_HEIGHT + storeys * _STOREY + 0.6
    wall = Material("building", rng.choice(_PLASTER), sun=0.9 if side < 0 else 0.12, roughness=0.3)
    trim = replace(wall, color=(232, 226, 214))
    sills = [_SHOP_HEIGHT + 0.8 + storey * _STOREY for storey in range(storeys)]

    gable, frame, xs = replace(wall, sun=0.5), replace(trim, sun=0.4), (x, x + side * _DEPTH)
    canvas.front(xs, (0, height), zs[0], gable)
    canvas.front((x - side * 0.3, xs[1]), (height - 0.3, height), zs[0], gable.shaded(0.7))
    for sill in [1.4, *sills]:
        for left, right in islice(_bays(xs, 3, 0.36), 5 if zs[0] < 45 else 2):  # Nearer houses hide the rest.
            canvas.front((left - side * 0.1, right + side * 0.1), (sill - 0.14, sill + 1.8), zs[0], frame)
            canvas.front((left, right), (sill, sill + 1.7), zs[0], _glass(rng, 0.35))

    canvas.side(x, (0, height), zs, wall)
    canvas.side(x, (0, _SHOP_HEIGHT), zs, wall.shaded(0.72))
    canvas.side(x, (height - 0.7, height), zs, wall.shaded(0.6))
    canvas.side(x - side * 0.3, (height - 0.3, height), zs, trim)
    canvas.side(x, (_SHOP_HEIGHT - 0.1, _SHOP_HEIGHT + 0.15), zs, trim)
    for sill in sills:
        for near, far in _bays(zs, 2.4, 0.45):
            canvas.side(x, (sill - 0.16, sill + 1.85), (near - 0.13, far + 0.13), trim)
            canvas.side(x, (sill, sill + 1.72), (near, far), _glass(rng, 0.4))
            if near < 40:
                canvas.side(x, (sill, sill + 1.72), ((near + far) / 2 - 0.03, (near + far) / 2 + 0.03), trim)
                canvas.side(x, (sill + 1.15, sill + 1.19), (near, far), trim)
    if zs[0] < 70:
        _shops(canvas, x, side, zs, replace(wall, color=rng.choice(_AWNINGS)), rng)
    if side > 0:
        canvas.cast_shadow((x - 0.36 * height, x + 1), zs, 200)


def _shops(canvas: Canvas, x: float, side: int, zs: Span, cloth: Material, rng: Random) -> None:
    for near, far in reversed(list(_bays(zs, 3.4, 0.76))):
        sill = rng.choice([0.1, 0.6, 0.6])
        canvas.side(x, (sill - 0.1, 2.9), (near - 0.1, far + 0.1), cloth.shaded(0.4))
        glass = _glass(rng, 0.7)
        for pane in _bays((near, far), 0.8, 0.86):
            canvas.side(x, (sill, 2.15), pane, glass)
            canvas.side(x, (2.25, 2.8), pane, glass.shaded(1.3))
        if rng.random() < 0.6:
            edge = x - side * 0.9
            canvas.polygon([(x, 3.4, near), (x, 3.4, far), (edge, 2.8, far), (edge, 2.8, near)], cloth)
            canvas.polygon([(x, 3.4, near), (x, 2.8, near), (edge, 2.8, near)], cloth.shaded(0.7))
            canvas.side(edge, (2.6, 2.8), (near, far), cloth.shaded(1.2))


def _park(canvas: Canvas, x: float, side: int, zs: Span, rng: Random) -> None:
    for z in (zs[1] - 1.5, (zs[0] + zs[1]) / 2):
        tree(canvas, x + side * rng.uniform(2.5, 5), z, rng)
    iron = Material("fence", (46, 52, 54))
    for bar in _bays(zs, 0.35, 0.12):
        canvas.side(x, (0.3, 1.5), bar, iron)
    canvas.side(x, (1.3, 1.35), zs, iron)
    canvas.side(x, (0, 0.35), zs, Material("wall", (168, 156, 140), roughness=0.7))
