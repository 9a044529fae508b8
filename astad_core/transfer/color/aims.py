"""Where each class of a frame should go, by its role.

A class's colour is its paint times the light. The light is what the surfaces' changes have in common, and everything
takes it. Only surfaces and the sky move further, toward their own colours in the photos. One car's paint says nothing
about another's, so objects never do, and the camera car's bonnet counts for nothing.

Tensors are `[B, K + 1, C]`, with a last row for the whole picture, or broadcast to that. Colours are as in `Tones`.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ..moments import Moments
from ..strength import LEGIBLE_GAIN
from .tones import TOE

WHOLE_WEIGHT = 1e-3  # Of the whole pictures, in the light. It decides when they have no surface in common.
PAINTED = 0.15  # A surface whose tint is this far from its picture's says half as much about the light's colour.
MAX_BRIGHTENING = 1.8  # Beyond it, a frame has too few levels.
OWN_BRIGHTNESS, OWN_TINT = 0.9, 0.3  # How far a surface may depart from the light
CONTRAST = (0.55, 1.3)
MIN_SATURATION = 0.5
NOISY_BRIGHTENING = 1.0  # Colour that is brightened by more than this is mostly noise, and is faded.
SURFACE_HIGHLIGHTS, OBJECT_HIGHLIGHTS = 3.0, 2.0  # White lies at most this many deviations above the photos' mean.
OBJECT_TINT = 0.22  # How far the light may tint an object: a grey car must stay grey.
OBJECT_BRIGHTENING = 0.8  # The share that objects take. In a dim frame, they are seldom as dim as the ground.
USUAL_SKY = (-0.3, 0.0, 0.0, 0.0)  # Light grey. It stands in where a picture shows none.
SKY_OVER_GROUND = 1.0  # How much brighter than the ground that stand-in may be
SKY_TINT = 0.15  # A sky whose tint changes this much keeps about a third of its own gradient of colour.


class Pair(NamedTuple):
    """A frame and its photos. A class's trust goes from 0 to 1 as more of it is shown."""

    own: Moments
    wanted: Moments
    own_trust: Tensor
    wanted_trust: Tensor

    @property
    def trust(self) -> Tensor:
        return self.own_trust * self.wanted_trust

    def log_spread(self, figures: slice, floor: float) -> Tensor:
        """How much more the photos vary than the frame. `floor` is a variance too small to matter."""
        own, wanted = (side.variance[..., figures].sum(2, keepdim=True) + floor for side in (self.own, self.wanted))
        return (wanted / own).log() / 2

    @property
    def log_contrast(self) -> Tensor:
        return self.log_spread(slice(1), 0.02)

    @property
    def log_saturation(self) -> Tensor:
        return self.log_spread(slice(1, 4), 0.002)

    def highlights(self, deviations: float) -> Tensor:
        return (self.wanted.mean[..., :1] + deviations * self.wanted.variance[..., :1].sqrt()).exp().clamp_max(1)


class Light(NamedTuple):
    """The change that the whole scene shares."""

    before: Tensor  # The scene's typical colour
    after: Tensor
    log_contrast: Tensor
    log_saturation: Tensor


class Aim(NamedTuple):
    source: Tensor  # A colour of the frame
    target: Tensor  # What it becomes
    saturation: Tensor
    contrast: Tensor
    highlights: Tensor  # The most that white may become

    def where(self, mask: Tensor, other: "Aim") -> "Aim":
        return Aim(*(torch.where(mask, own, others) for own, others in zip(self, other, strict=True)))


def scene_light(pair: Pair, is_surface: Tensor) -> Light:
    weights = is_surface * pair.trust * (pair.own.share * pair.wanted.share).sqrt()
    weights[:, -1] = WHOLE_WEIGHT
    tints = pair.own.mean[..., 1:], pair.wanted.mean[..., 1:]
    paint = sum(_size(tint - _average(tint, weights)) ** 2 for tint in tints)
    by_figure = torch.cat([weights, (weights / (1 + paint / PAINTED**2)).expand(-1, -1, 3)], dim=2)
    before, after = _average(pair.own.mean, by_figure), _average(pair.wanted.mean, by_figure)
    after[..., :1] = after[..., :1].minimum(before[..., :1] + MAX_BRIGHTENING)
    return Light(before, after, _average(pair.log_contrast, weights) / 2, _average(pair.log_saturation, weights))


def surface_aim(pair: Pair, light: Light, is_surface: Tensor) -> Aim:
    """The light, and as much of the class's own change as is trusted. Unlabelled pixels take only the light."""
    trust, shift = is_surface * pair.trust, light.after - light.before
    brightness, tint = (pair.wanted.mean - pair.own.mean - shift).split([1, 3], dim=2)
    shift = shift + trust * torch.cat([_softly(brightness, OWN_BRIGHTNESS), _softly(tint, OWN_TINT)], dim=2)
    source = light.before.lerp(pair.own.mean, trust)
    saturation = light.log_saturation.lerp(pair.log_saturation, trust).exp().clamp(MIN_SATURATION, 1)
    saturation = saturation * (NOISY_BRIGHTENING - shift[..., :1]).clamp_max(0).exp()
    contrast = light.log_contrast.lerp(pair.log_contrast, trust).exp().clamp(*CONTRAST)
    highlights = pair.highlights(SURFACE_HIGHLIGHTS)
    highlights = highlights[:, -1:].lerp(highlights, is_surface * pair.wanted_trust)
    return Aim(source, source + shift, saturation, contrast, highlights)


def object_aim(pair: Pair, light: Light, is_legible: Tensor) -> Aim:
    """The frame's own cast is faded out, which cannot give an object the opposite one, as a white balance would."""
    (before, own_tint), (after, wanted_tint) = light.before.split([1, 3], dim=2), light.after.split([1, 3], dim=2)
    fading = _size(own_tint).clamp_max(1 - MIN_SATURATION)
    saturation = 1 - torch.where(is_legible, fading / 2, fading)
    tint = saturation * own_tint + _softly(wanted_tint - saturation * own_tint, OBJECT_TINT)
    after = after.minimum(before.lerp(after, OBJECT_BRIGHTENING))
    after = torch.where(is_legible, after.maximum(((before.exp() - TOE) * LEGIBLE_GAIN + TOE).log()), after)
    highlights = torch.where(is_legible, 1, pair.highlights(OBJECT_HIGHLIGHTS)[:, -1:])
    contrast = light.log_contrast.exp().clamp(CONTRAST[0], 1)
    return Aim(light.before, torch.cat([after, tint], dim=2), saturation, contrast, highlights)


def sky_aim(pair: Pair, light: Light) -> Aim:
    """All the way to the photos' sky. A sunset's gradient would then be mint and purple, so it is faded."""
    usual = light.after.new_tensor(USUAL_SKY)
    stand_in = usual.expand_as(light.after).clone()
    stand_in[..., 0] = (light.after[..., 0] + SKY_OVER_GROUND).minimum(usual[0])
    source, target = usual.lerp(pair.own.mean, pair.own_trust), stand_in.lerp(pair.wanted.mean, pair.wanted_trust)
    saturation = (-_size(target[..., 1:] - source[..., 1:]) / SKY_TINT).exp()
    contrast = (pair.trust * pair.log_contrast).exp().clamp(CONTRAST[0], 1)  # A flat sky has only banding to amplify.
    return Aim(source, target, saturation, contrast, torch.ones_like(contrast))


def _average(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True)


def _size(vectors: Tensor) -> Tensor:
    return vectors.norm(dim=-1, keepdim=True)


def _softly(vectors: Tensor, limit: float) -> Tensor:
    """Shorten `[..., C]` to under `limit`, leaving short ones nearly as they are."""
    return vectors / (1 + (_size(vectors) / limit) ** 4) ** 0.25
