"""The baseline that any restyling must beat."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..labels.maps import LabelMaps
from ..transfer.moments import Moments, image_moments, join_moments
from ..transfer.photos import Photos
from ..transfer.restyler import Look, Restyler


@dataclass(frozen=True, kw_only=True)
class PlainColor(Restyler[Look, Moments]):
    """Give each channel of the whole frame the mean and deviation that it has in the frame's photos."""

    version = 1

    def prepare(self, photos: Photos) -> Look:
        return Look(photos)

    def fit(self, look: Look, frames: Tensor, labels: LabelMaps) -> Moments:
        by_photo = join_moments([image_moments(photo.pixels[None]) for photo in look.photos.items])
        return join_moments([by_photo.rows(look.photos.choice(draw)).merged(dim=0) for draw in labels.draws])

    def apply(self, fit: Moments, frames: Tensor, labels: LabelMaps) -> Tensor:
        own, target = image_moments(frames), fit.to(frames)
        gain = (target.variance / own.variance.clamp_min(1e-8)).sqrt()
        matched = torch.addcmul((target.mean - gain * own.mean).mT[..., None], gain.mT[..., None], frames)
        return frames.lerp(matched, self.strength).clamp(0, 1)
