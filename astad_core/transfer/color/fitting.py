"""From what a frame and its photos measure, to the frame's curves."""

from collections.abc import Set
from typing import NamedTuple

import torch
from torch import Tensor

from ...labels.classes import ClassSet
from ..moments import Moments
from ..strength import Strength, legible_classes
from .aims import Pair, object_aim, scene_light, sky_aim, surface_aim
from .curves import Curves
from .tones import Tones, as_color

SHARE_PER_GAMMA = 5e-4  # At γ = 8, a class that covers 0.4% of a picture is half trusted.
SKY_TRUST = 20  # The sky is so even that this many times less of it will do.
MAX_BLACK = 0.06
WHITE_POWER = 0.75  # White dims by this power of the mean's dimming, since cameras compress highlights.
BRIGHTEST = 0.93  # Of a class's mean, as a share of white
MAKE_UP = (0.8, 1.5)  # How far a surface's contrast may make up for what the roll-off takes


class Roles(NamedTuple):
    """Masks `[K + 1, 1]` of what each class is. The last row is for unlabelled pixels, which are none of these."""

    surface: Tensor
    sky: Tensor
    object: Tensor
    legible: Tensor

    @classmethod
    def of(cls, classes: ClassSet, strength: Strength, device: torch.device) -> "Roles":
        def mask(ids: Set[int | None]) -> Tensor:
            return torch.tensor([[row in ids] for row in range(len(classes) + 1)], device=device)

        light_only = {class_id for class_id, value in strength.parse(classes).items() if value is None}
        objects = light_only | classes.things
        sky = {classes.sky} - objects
        surfaces = set(range(len(classes))) - objects - sky
        return cls(mask(surfaces), mask(sky), mask(objects), mask(light_only & legible_classes(classes)))


def fit_curves(frame: Tones, photos: Tones, roles: Roles, gamma: float) -> Curves:
    """Each frame against its own row of `photos`. Every weight is continuous, so near frames get near curves."""
    own, wanted = _with_whole(frame), _with_whole(photos)
    half_share = gamma * SHARE_PER_GAMMA / torch.where(roles.sky, SKY_TRUST, 1) + 1e-9
    pair = Pair(own, wanted, *(side.share / (side.share + half_share) for side in (own, wanted)))
    light = scene_light(pair, roles.surface)
    aim = object_aim(pair, light, roles.legible).where(roles.object, surface_aim(pair, light, roles.surface))
    aim = sky_aim(pair, light).where(roles.sky, aim)

    source, target = as_color(aim.source).clamp(1e-3, BRIGHTEST), as_color(aim.target).clamp(1e-3, BRIGHTEST)
    before, after = source.mean(2, keepdim=True), target.mean(2, keepdim=True)
    white = ((after / before) ** WHITE_POWER).minimum(aim.highlights).maximum(target.amax(2, keepdim=True) / BRIGHTEST)
    black = (photos.black - after / before * frame.black).clamp(0, MAX_BLACK).minimum(target / 2)
    make_up = ((1 - before) / (1 - after / white)).clamp(*MAKE_UP)
    contrast = aim.contrast * torch.where(roles.object | roles.sky, make_up.clamp_max(1), make_up)
    return Curves.through(source, target, aim.saturation, contrast, black, white)


def _with_whole(tones: Tones) -> Moments:
    return Moments(*(torch.cat(pair, dim=1) for pair in zip(tones.classes, tones.whole, strict=True)))
