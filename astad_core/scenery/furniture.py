"""What stands on the sidewalks. Each function draws one thing with its foot at (x, z)."""

import math
from random import Random

from .canvas import Canvas, Material, circle

_STEEL = Material("pole", (92, 98, 104))
_LEAVES = [(84, 122, 48), (66, 108, 54), (108, 130, 50)]


def tree(canvas: Canvas, x: float, z: float, rng: Random) -> None:
    radius, fork = rng.uniform(1.6, 2.2), rng.uniform(2.5, 3.0)
    bark = Material("vegetation", (84, 66, 50), 0.4, roughness=0.9)
    canvas.cutout((x, 0, z), [(-0.17, 0), (0.17, 0), (0.09, fork + 1), (-0.09, fork + 1)], bark)
    for lean in (-0.9, 0.8):
        canvas.cutout((x, fork - 0.5, z), [(0, -0.15), (lean, 1.5), (0, 0.25)], bark)
    canvas.pool(canvas.shadow, x - 1, z + 0.5, radius * 0.9, 190)

    green = Material("vegetation", rng.choice(_LEAVES))
    tones = [Material("vegetation", green.shaded(0.5 + 0.12 * i).color, i / 7, roughness=1) for i in range(8)]
    leaf = max(0.09, z / 170)  # Far trees need only a few large leaves.
    for _ in range(16):
        angle, reach = rng.uniform(0, math.tau), 0.72 * math.sqrt(rng.random())
        across, up = reach * math.cos(angle), reach * math.sin(angle)
        bough_x, bough_y, size = x + radius * across, fork + radius * (1 + 1.15 * up), 0.42 * radius
        canvas.disc((bough_x, bough_y, z), 0.8 * size, tones[1])
        for _ in range(min(45, int(size / leaf * 5))):
            angle, reach = rng.uniform(0, math.tau), math.sqrt(rng.random())
            dx, dy = reach * math.cos(angle), reach * math.sin(angle)
            tone = 3.6 + 1.8 * dy + dx + 1.6 * up + across + rng.uniform(-1, 1)  # Lit from the upper right.
            centre = (bough_x + size * dx, bough_y + size * dy, z)
            canvas.disc(centre, leaf * rng.uniform(0.6, 1.3), tones[min(7, max(0, int(tone)))])


def _post(canvas: Canvas, x: float, z: float, height: float, radius: float) -> None:
    canvas.front((x - radius, x + radius), (0, height), z, _STEEL.shaded(0.7))
    canvas.front((x, x + radius), (0, height), z, _STEEL.shaded(1.2))


def street_lamp(canvas: Canvas, x: float, z: float, side: int) -> None:
    _post(canvas, x, z, 6.6, 0.05)
    _post(canvas, x, z, 1.0, 0.085)
    arm = [(0, 0), (0.5, 0.4), (1.9, 0.55), (1.9, 0.47), (0.53, 0.32), (0, -0.12)]
    canvas.cutout((x, 6.6, z), [(-side * dx, dy) for dx, dy in arm], _STEEL)
    head = x - side * 1.9
    canvas.front((head - 0.35, head + 0.35), (7.05, 7.2), z, _STEEL)
    canvas.front((head - 0.28, head + 0.28), (6.92, 7.05), z, Material("pole", (225, 225, 215), glow=(255, 235, 180)))
    for radius, strength in ((5.5, 50), (4.2, 105), (3, 165), (1.8, 220)):
        canvas.pool(canvas.lamplight, head, z, radius, strength)


def traffic_light(canvas: Canvas, x: float, z: float) -> None:
    """Two heads, both at red: one on the post and one over the lane."""
    _post(canvas, x, z, 5.6, 0.07)
    canvas.front((x - 3.4, x), (5.4, 5.49), z, _STEEL)
    lamps = [((255, 36, 28), (255, 24, 16)), ((84, 64, 22), (0, 0, 0)), ((22, 68, 48), (0, 0, 0))]
    for head_x, top in ((x - 3.1, 5.75), (x, 3.7)):
        canvas.front((head_x - 0.27, head_x + 0.27), (top - 1.3, top), z, Material("traffic light", (206, 170, 52)))
        housing = Material("traffic light", (26, 28, 30))
        canvas.front((head_x - 0.23, head_x + 0.23), (top - 1.26, top - 0.04), z, housing)
        for index, (color, glow) in enumerate(lamps):
            canvas.disc((head_x, top - 0.27 - 0.38 * index, z), 0.15, Material("traffic light", color, 1, glow, 0))


def traffic_sign(canvas: Canvas, x: float, z: float, design: int) -> None:
    """No entry, straight ahead, or give way."""
    _post(canvas, x, z, 2.7, 0.03)
    red, white, blue = (
        Material("traffic sign", color, 0.8, (color[0] // 5, color[1] // 5, color[2] // 5), 0)  # They reflect.
        for color in ((204, 34, 38), (240, 240, 236), (28, 84, 184))
    )
    bar = [(-0.27, -0.06), (0.27, -0.06), (0.27, 0.06), (-0.27, 0.06)]
    arrow = [(-0.05, -0.25), (0.05, -0.25), (0.05, 0.04), (0.17, 0.04), (0, 0.28), (-0.17, 0.04), (-0.05, 0.04)]
    triangle = [(-0.48, 0.3), (0.48, 0.3), (0, -0.52)]
    designs = [
        [(circle(0.41, 20), white), (circle(0.37, 20), red), (bar, white)],
        [(circle(0.41, 20), white), (circle(0.37, 20), blue), (arrow, white)],
        [(triangle, red), ([(0.6 * dx, 0.6 * dy) for dx, dy in triangle], white)],
    ]
    for outline, material in designs[design % len(designs)]:
        canvas.cutout((x, 2.7, z), outline, material)
