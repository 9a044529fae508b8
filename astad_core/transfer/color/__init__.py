"""The `color` method: a change of light, class by class, with no diffusion model."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...labels.maps import Draw, LabelMaps
from ..edges import Change, change_by_class
from ..lamps import keeping_lamps
from ..moments import join_moments
from ..photos import Photos, shows
from ..restyler import Graphs, Look, Restyler
from ..sky import with_night_sky
from ..strength import FULL_STRENGTH, Strength
from .curves import Curves
from .fitting import Roles, fit_curves
from .tones import Tones, measure

GAMMA = 8.0


@dataclass(frozen=True)
class ColorLook(Look):
    by_photo: Tones

    def tones_for(self, draw: Draw) -> Tones:
        choice = self.photos.choice(draw)
        classes, whole = (self.photos.style_for(part.rows(choice), draw) for part in self.by_photo[:2])
        return Tones(classes, whole, self.by_photo.black[list(choice)].mean(0, keepdim=True))


@dataclass(frozen=True, kw_only=True)
class ColorRestyler(Restyler[ColorLook, Curves]):
    """Gives a frame the photos' light, and its surfaces and sky the colours that they have there.

    `gamma` is how much of a class both must show before it takes its own colours: at 8, 0.4% counts half.
    """

    version = 2
    graphs = Graphs("ASTADColorTransfer", "color", "dataset-batch-color")
    blends = takes_bytes = True

    gamma: float = GAMMA

    def prepare(self, photos: Photos) -> ColorLook:
        labelled = [(photo.pixels[None], with_night_sky(photo, photos.classes)[None]) for photo in photos.items]
        classes, whole, black = zip(*(measure(*pair, len(photos.classes)) for pair in labelled), strict=True)
        by_class = join_moments(classes)
        by_class = by_class._replace(share=by_class.share.where(shows(by_class.share), 0))
        return ColorLook(photos, Tones(by_class, join_moments(whole), torch.cat(black)))

    def fit(self, look: ColorLook, frames: Tensor, labels: LabelMaps) -> Curves:
        roles = Roles.of(labels.classes, self.strengths, frames.device)
        fits = []  # One at a time, since sums are rounded differently in a batch.
        for frame, ids, draw in zip(frames.split(1), labels.ids.split(1), labels.draws, strict=True):
            tones = measure(frame, ids, len(labels.classes))
            fits.append(fit_curves(tones, look.tones_for(draw).to(tones.black), roles, self.gamma))
        return Curves(*map(torch.cat, zip(*fits, strict=True)))

    def apply(self, fit: Curves, frames: Tensor, labels: LabelMaps) -> Tensor:
        amounts, results = self.strengths.amounts(labels.classes).to(fit.white)[:, 0], _like(frames)
        for row, (frame, ids, result) in enumerate(zip(frames, labels.ids.to(frames.device), results, strict=True)):
            change = keeping_lamps(fit.change(row), labels.classes)
            change = change if (amounts == 1).all() else _weakened(change, amounts)
            change_by_class(frame, ids, change, result, labels.classes.sky)
            if (amounts == 0).any():  # Exactly, even at its edges.
                torch.where(amounts[ids.int()] == 0, frame, result, out=result)
        return results


def color_transfer(
    frames: Tensor, labels: LabelMaps, photos: Photos, gamma: float = GAMMA, strength: Strength = FULL_STRENGTH
) -> Tensor:
    """Restyle `frames` `[B, 3, H, W]` in one call."""
    restyler = ColorRestyler(gamma=gamma, strength=strength.overall, class_strengths=strength.by_class)
    return restyler.restyle(restyler.prepare(photos), frames, labels)


def _like(frames: Tensor) -> Tensor:
    """Empty, with its channels last as files and ComfyUI have them."""
    return frames.new_empty(len(frames), *frames.shape[2:], 3).movedim(-1, 1)


def _weakened(change: Change, amounts: Tensor) -> Change:
    """`amounts` `[256]` is how much of the change each id takes."""
    return lambda pixels, ids: pixels.clamp(0, 1).lerp_(change(pixels, ids), amounts.index_select(0, ids.int()))
