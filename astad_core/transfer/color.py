"""The `color` method: Hybrid AdaIN on pixels, with no diffusion model."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..labels.maps import LabelMaps
from .adain import EPSILON, GAMMA, HYBRID_STEPS, Affine, alignment, preservation
from .moments import Moments, class_moments, erode, image_moments, join_moments
from .photos import Photos, shows
from .restyler import Graphs, Look, Restyler
from .strength import FULL_STRENGTH, Strength

SAMPLED_PIXELS = 32_768  # Plenty for three means and deviations per class
# Contrast grows by at most this, or as much as brightness does. A flat simulated sky has only banding to amplify.
MAX_GAIN = 1.5
MAX_BRIGHTENING = 5.0  # Beyond this, contrast would be made from the frame's last few levels.
LIGHT_AS_GAIN = 2 / 3  # The least part of a change of light that multiplies, and is not added
FALLBACK_SHARE = 1e-3


@dataclass(frozen=True)
class ColorLook(Look):
    by_photo: Moments  # [photos, K, 3]
    whole_photos: list[Moments]  # Each [1, 1, 3]


@dataclass(frozen=True, kw_only=True)
class ColorRestyler(Restyler[ColorLook, Affine]):
    """Gives each class the colours that it has in the photos."""

    version = 1
    graphs = Graphs("ASTADColorTransfer", "color", "dataset-batch-color")

    gamma: float = GAMMA

    def prepare(self, photos: Photos) -> ColorLook:
        sampled = [(_sampled(photo.pixels[None]), _sampled(photo.labels[None])) for photo in photos.items]
        by_photo = join_moments([class_moments(pixels, erode(ids), len(photos.classes)) for pixels, ids in sampled])
        by_photo = by_photo._replace(share=by_photo.share.where(shows(by_photo.share), 0))
        return ColorLook(photos, by_photo, [image_moments(pixels) for pixels, _ in sampled])

    def fit(self, look: ColorLook, frames: Tensor, labels: LabelMaps) -> Affine:
        photos, wholes = look.photos, look.whole_photos
        style = join_moments([photos.style_for(look.by_photo, name) for name in labels.names]).to(frames)
        chosen = [wholes if (i := photos.choice(name)) is None else [wholes[i]] for name in labels.names]
        whole_style = join_moments([join_moments(own).merged(dim=0) for own in chosen]).to(frames)

        pixels, ids = _sampled(frames), _sampled(labels.ids).to(frames.device)
        content, whole = class_moments(pixels, erode(ids), len(labels.classes)), image_moments(pixels)

        # One application is barely visible. This is what the sampler's hybrid steps add up to.
        moved = 1 - preservation(content, style, self.gamma) ** HYBRID_STEPS
        aligned = _limited_alignment(content, style)
        overall = _overall_change(content, aligned, moved, whole, _limited_alignment(whole, whole_style))
        change = overall.toward(aligned, moved).with_unlabelled(overall)

        brightening = change.apply(pixels, ids).mean((1, 2, 3)) / whole.mean.mean((1, 2)).clamp_min(EPSILON)
        restyled, original = self.strengths.weights(labels.classes, brightening)
        return Affine(restyled * change.gain + original, restyled * change.offset)

    def apply(self, fit: Affine, frames: Tensor, labels: LabelMaps) -> Tensor:
        return fit.apply(frames, labels.ids.to(frames.device)).clamp_(0, 1)


def color_transfer(
    frames: Tensor, labels: LabelMaps, photos: Photos, gamma: float = GAMMA, strength: Strength = FULL_STRENGTH
) -> Tensor:
    """Restyle `frames` `[B, 3, H, W]` in one call."""
    restyler = ColorRestyler(gamma=gamma, strength=strength.overall, class_strengths=strength.by_class)
    return restyler.restyle(restyler.prepare(photos), frames, labels)


def _limited_alignment(content: Moments, style: Moments, as_light: bool = False) -> Affine:
    """Contrast may grow as brightness does, and for a change of light it must: an offset alone looks like fog."""
    brightening = (style.mean / content.mean.clamp_min(EPSILON)).clamp_max(MAX_BRIGHTENING)
    return alignment(content, style, (brightening * LIGHT_AS_GAIN * as_light, brightening.clamp_min(MAX_GAIN)))


def _sampled(grid: Tensor) -> Tensor:
    """An even sample of the last two dimensions."""
    stride = max(1, round(math.sqrt(grid.shape[-2] * grid.shape[-1] / SAMPLED_PIXELS)))
    return grid[..., ::stride, ::stride].contiguous()


def _overall_change(content: Moments, aligned: Affine, moved: Tensor, whole: Moments, fallback: Affine) -> Affine:
    """One map `[B, 1, C]` that does to the frame what was done to the classes that moved.

    Whatever has no style of its own follows it, or it would glow in the old light. When no class moves, `fallback`
    on the `whole` frame takes over.
    """
    share = torch.cat([content.share * moved, whole.share * FALLBACK_SHARE], dim=1)
    mean, variance = torch.cat([content.mean, whole.mean], dim=1), torch.cat([content.variance, whole.variance], dim=1)
    gain, offset = (torch.cat(pair, dim=1) for pair in zip(aligned, fallback, strict=True))
    before = Moments(share, mean, variance).merged(dim=1)
    after = Moments(share, gain * mean + offset, gain**2 * variance).merged(dim=1)
    return _limited_alignment(before, after, as_light=True)
