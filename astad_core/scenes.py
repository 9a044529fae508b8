"""Seeded, labelled street scenes, so that workflows, the demo and tests run with no files."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from random import Random

import numpy as np

from .errors import AstadError
from .images import Pixels
from .scenery.buildings import draw_frontage, draw_skyline
from .scenery.canvas import Canvas
from .scenery.furniture import street_lamp, traffic_light, traffic_sign, tree
from .scenery.ground import CENTRE_LINE, KERB, LANE, draw_ground
from .scenery.lighting import LIGHTING, develop
from .scenery.traffic import PAINTS, car, person

LIGHTS = tuple(LIGHTING)
MIN_SIDE, MAX_SIDE = 16, 4096

Prop = tuple[float, float, Callable[[Canvas, float, float], None]]  # x, z, and how to draw it there


def street_scene(seed: int, light: str, width: int = 1024, height: int = 512) -> tuple[Pixels, Pixels]:
    """RGB `[H, W, 3]` and Cityscapes trainIds `[H, W]`. The seed fixes the street, whatever the light."""
    if light not in LIGHTS:
        raise AstadError(f"{light!r} is not a light. Choose {', '.join(LIGHTS)}.")
    if not MIN_SIDE <= min(width, height) <= max(width, height) <= MAX_SIDE:
        raise AstadError(f"A scene cannot be {width}×{height}. Choose sides from {MIN_SIDE} to {MAX_SIDE} pixels.")
    rng = Random(seed)
    noise_rng = np.random.default_rng(rng.getrandbits(64))
    canvas = Canvas(width, height, vanishing_x=rng.uniform(0.48, 0.56))
    crossing_z = rng.uniform(10.5, 13)

    draw_ground(canvas, crossing_z, noise_rng)
    draw_skyline(canvas, rng)
    park_side = rng.choice([-1, 1])
    for side in (-1, 1):
        draw_frontage(canvas, side, side == park_side, rng)
    props = [*_sidewalk_props(crossing_z, rng), *_cars(crossing_z, rng)]
    for x, z, draw in sorted(props, key=lambda prop: -prop[1]):
        draw(canvas, x, z)
    return develop(canvas, LIGHTING[light], noise_rng), np.array(canvas.surface.getchannel(0))


def _sidewalk_props(crossing_z: float, rng: Random) -> Iterator[Prop]:
    """The signs, the traffic light and two people come before the first tree or car, so that nothing hides them."""
    yield CENTRE_LINE + KERB + 0.5, crossing_z + 1, traffic_light
    for side in (-1, 1):
        kerb = CENTRE_LINE + side * KERB
        sign_z = crossing_z + (-1.8 if side > 0 else 2.5)
        yield kerb + side * 0.9, sign_z, partial(traffic_sign, design=rng.randrange(3))
        for index in range(5):
            z = crossing_z + 9 + 3 * side + 19 * index
            yield kerb + side * 0.6, z, partial(street_lamp, side=side)
            if index == 0 or rng.random() < 0.7:
                yield kerb + side * 1.2, z + rng.uniform(2, 7) - 4 * (side > 0), partial(tree, rng=rng)
        for z in (crossing_z + rng.uniform(2, 4), *(rng.uniform(18, 50) for _ in range(4))):
            yield kerb + side * rng.uniform(1.4, 3), z, partial(person, rng=rng)
    yield CENTRE_LINE + rng.uniform(-0.8, 0.2), rng.uniform(30, 42), partial(person, rng=rng)


def _cars(crossing_z: float, rng: Random) -> Iterator[Prop]:
    paints = cycle(rng.sample(PAINTS, len(PAINTS)))  # Dealt in turn, so that neighbours differ.
    for side in (-1, 1):
        draw = partial(car, oncoming=side < 0, paints=paints, rng=rng)
        for offset, first, gaps in ((LANE / 2, 2.5, (14, 30)), ((LANE + KERB) / 2, 6, (5.5, 14))):  # Moving, parked.
            z = crossing_z + first + rng.uniform(0, 3)
            while z < 90:
                yield CENTRE_LINE + side * offset + rng.uniform(-0.15, 0.15), z, draw
                z += rng.uniform(*gaps)
    yield CENTRE_LINE - LANE / 2 - 0.2, rng.uniform(6.5, 8), partial(car, oncoming=True, paints=paints, rng=rng)
