"""From what a frame and its photos measure, to the frame's curves.

A class's colour is its paint times the light. The light is what the surfaces' changes have in common, and everything
takes it. Only surfaces and the sky move further, toward their own colours in the photos. A car's paint says nothing
about another car's, so objects never do, and the camera car's bonnet counts for nothing.
"""

from collections.abc import Container
from typing import NamedTuple

import torch
from torch import Tensor

from ...labels.classes import ClassSet
from ..moments import Moments
from ..sky import sky_class
from ..strength import LEGIBLE_GAIN, Strength, legible_classes
from .curves import Curves
from .tones import TOE, Tones, as_color

SHARE_PER_GAMMA = 5e-4  # At γ = 8, a class that covers 0.4% of a picture is half trusted.
SKY_TRUST = 10  # The sky is so even that this many times less of it will do.
WHOLE_WEIGHT = 1e-3  # Of the whole pictures, in the light. It decides when they have no surface in common.
PAINTED = 0.15  # A surface with a tint this far from its picture's says half as much about the light's colour.
MAX_BRIGHTENING = 1.8  # As a logarithm. Beyond it, a frame has too few levels.
OWN_BRIGHTNESS, OWN_TINT = 0.9, 0.3  # How far a surface may depart from the light
OBJECT_TINT = 0.16  # How far the light may tint an object: a grey car must stay grey.
CONTRAST = (0.55, 1.3)
MIN_SATURATION = 0.5
MAX_BLACK = 0.06
WHITE_POWER = 0.75  # White dims by this power of the mean's dimming, since cameras compress highlights.
HIGHLIGHT_DEVIATIONS = 3.5  # Nor is it further than this above a class's mean in the photos.
BRIGHTEST = 0.93  # Of a class's mean, as a share of white
USUAL_SKY = (-0.3, 0.0, 0.0, 0.0)  # Light grey. It stands in where a picture shows none.


class Roles(NamedTuple):
    """Masks `[K + 1, 1]` of what each class is. The last row is for unlabelled pixels."""

    surface: Tensor
    sky: Tensor
    object: Tensor
    legible: Tensor

    @classmethod
    def of(cls, classes: ClassSet, strength: Strength, device: torch.device) -> "Roles":
        def mask(ids: Container[int | None] | set[int]) -> Tensor:
            return torch.tensor([[row in ids] for row in range(len(classes) + 1)], device=device)

        light_only = {class_id for class_id, value in strength.parse(classes).items() if value is None}
        objects = light_only | classes.things
        sky = {sky_class(classes)} - objects
        surfaces = set(range(len(classes))) - objects - sky
        return cls(mask(surfaces), mask(sky), mask(objects), mask(light_only & legible_classes(classes)))


def fit_curves(frame: Tones, photos: Tones, roles: Roles, gamma: float) -> Curves:
    """Each frame against its own row of `photos`. Every weight is continuous, so near frames get near curves."""
    own, wanted = _with_whole(frame), _with_whole(photos)
    half_share = gamma * SHARE_PER_GAMMA / torch.where(roles.sky, SKY_TRUST, 1) + 1e-9
    own_trust, wanted_trust = (side.share / (side.share + half_share) for side in (own, wanted))
    trust = own_trust * wanted_trust * roles.surface
    weights = trust * (own.share * wanted.share).sqrt()
    weights[:, -1] = WHOLE_WEIGHT

    # The scene's typical colour before and after, whose ratio is the light.
    paint = sum(_size(side.mean[..., 1:] - _average(side.mean[..., 1:], weights)) ** 2 for side in (own, wanted))
    by_figure = torch.cat([weights, (weights / (1 + paint / PAINTED**2)).expand(-1, -1, 3)], dim=2)
    before, after = _average(own.mean, by_figure), _average(wanted.mean, by_figure)
    after[..., :1] = after[..., :1].minimum(before[..., :1] + MAX_BRIGHTENING)
    light = after - before

    source = before.lerp(own.mean, trust)
    target = source + light + trust * _limited(wanted.mean - own.mean - light, OWN_BRIGHTNESS, OWN_TINT)
    contrasts, saturations = _spread_ratios(own, wanted)
    contrast = _average(contrasts, weights).mul(0.5).lerp(contrasts, trust).exp().clamp(*CONTRAST)
    saturation = _average(saturations, weights).lerp(saturations, trust).exp().clamp(MIN_SATURATION, 1)

    saturation = saturation.where(
        ~roles.object, saturation.maximum(1 - _size(before[..., 1:])).lerp(torch.ones(()), 0.5 * roles.legible)
    )
    # Desaturating removes the frame's own cast from an object, and cannot give it the opposite one.
    object_tint = _softly(after[..., 1:] - saturation * before[..., 1:], OBJECT_TINT) + saturation * before[..., 1:]
    dimmest = torch.where(roles.legible, ((before[..., :1].exp() - TOE) * LEGIBLE_GAIN + TOE).log(), -torch.inf)
    target = target.where(~roles.object, torch.cat([after[..., :1].maximum(dimmest), object_tint], dim=2))

    usual = source.new_tensor(USUAL_SKY)
    own_sky = usual.lerp(own.mean, own_trust)
    wanted_sky = torch.cat([(after[..., :1] + 1).clamp_max(usual[0]), 0 * after[..., 1:]], 2).lerp(
        wanted.mean, wanted_trust
    )
    source, target = source.where(~roles.sky, own_sky), target.where(~roles.sky, wanted_sky)
    # What is left of a sunset's gradient, once its mean is blue or grey, is mint and purple.
    sky_saturation = (-_size(wanted_sky[..., 1:] - own_sky[..., 1:]) / 0.15).exp()
    saturation = saturation.where(~roles.sky, sky_saturation)
    contrast = contrast.where(~roles.sky, (contrasts * own_trust * wanted_trust).exp().clamp(CONTRAST[0], 1))

    source, target = as_color(source).clamp_min(1e-3), as_color(target).clamp(1e-3, BRIGHTEST)
    gain = target.mean(2, keepdim=True) / source.mean(2, keepdim=True)
    highlights = (wanted.mean[..., :1] + HIGHLIGHT_DEVIATIONS * wanted.variance[..., :1].sqrt()).exp().clamp_max(1)
    highlights = highlights[:, -1:].lerp(highlights, wanted_trust * roles.surface).where(~roles.legible, 1)
    white = (gain**WHITE_POWER).minimum(highlights).maximum(target.amax(2, keepdim=True) / BRIGHTEST).clamp_max(1)
    black = (photos.black - gain * frame.black).clamp(0, MAX_BLACK).minimum(target / 2)
    return Curves.through(source, target, saturation, contrast, black, white)


def _with_whole(tones: Tones) -> Moments:
    return Moments(*(torch.cat(pair, dim=1) for pair in zip(tones.classes, tones.whole, strict=True)))


def _average(values: Tensor, weights: Tensor) -> Tensor:
    """Over classes: `[B, K + 1, C]` to `[B, 1, C]`."""
    return (values * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True)


def _size(tints: Tensor) -> Tensor:
    return tints.norm(dim=-1, keepdim=True)


def _softly(values: Tensor, limit: float) -> Tensor:
    """Shorten vectors `[..., C]` to under `limit`, leaving short ones nearly as they are."""
    return values / (1 + (_size(values) / limit) ** 4) ** 0.25


def _limited(figures: Tensor, brightness: float, tint: float) -> Tensor:
    return torch.cat([_softly(figures[..., :1], brightness), _softly(figures[..., 1:], tint)], dim=-1)


def _spread_ratios(own: Moments, wanted: Moments) -> tuple[Tensor, Tensor]:
    """Logarithms `[B, K + 1, 1]` of how much more the photos vary than the frame, in brightness and in tint."""
    brightness, tint = (
        ((wanted.variance[..., part].sum(2, True) + floor) / (own.variance[..., part].sum(2, True) + floor)).log() / 2
        for part, floor in ((slice(1), 0.02), (slice(1, 4), 0.002))
    )
    return brightness, tint
