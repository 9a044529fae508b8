"""A batch of frames through the VAE, the sampler and back."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import latent_preview
import torch
import torch.nn.functional as F
from torch import Tensor

from ...astad_core.labels.maps import LabelMaps
from ...astad_core.transfer.denoiser import Denoiser
from ...astad_core.transfer.display import draw_labels
from ...astad_core.transfer.full_size import decode_frames, encode_frames
from ...astad_core.transfer.moments import join_moments
from ...astad_core.transfer.sampler import Sampled, sample
from ...astad_core.transfer.settings import Method
from ...astad_core.transfer.strength import Strength
from .conditioning import for_frames
from .denoiser import HookedModel
from .memory import frames_per_pass, in_batches, reserve
from .models import VaeCodec
from .prepared import PreparedReference


class Restyled(NamedTuple):
    image: Tensor  # [3, H, W]
    reference_map: Tensor  # [3, H', W']
    alpha: Tensor  # [H, W]
    latent: Tensor  # [C, h, w]


@dataclass
class Restyler:
    codec: VaeCodec
    prepared: PreparedReference
    method: Method
    strength: Strength
    positive: list
    negative: list
    cfg: float

    def restyle(self, frames: Tensor, labels: LabelMaps) -> list[Restyled]:
        """One result for each of `frames` `[B, 3, H, W]`, whose `labels` carry their seeds."""
        model, steps = self.codec.model, self.prepared.schedule.steps
        self._hooked = HookedModel(model, self.prepared.freeu)
        reserve(self._hooked.model)
        self._preview = latent_preview.prepare_callback(model, steps * len(frames))
        self._results: dict[int, Restyled] = {}

        choices = [self.prepared.photos.choice(name) for name in labels.names]
        for choice in dict.fromkeys(choices):
            rows = [row for row, own in enumerate(choices) if own == choice]
            size = frames_per_pass(model, self.prepared.megapixels)
            in_batches(rows, size, lambda part: self._restyle_rows(frames, labels, part))
        return [self._results[row] for row in range(len(frames))]

    def _restyle_rows(self, all_frames: Tensor, all_labels: LabelMaps, rows: list[int]) -> None:
        photos, device, steps = self.prepared.photos, self.codec.model.load_device, self.prepared.schedule.steps
        names, seeds = (tuple(all_labels.names[row] for row in rows), [all_labels.seeds[row] for row in rows])
        reference = self.prepared.of(photos.choice(names[0]))
        frames = all_frames[rows].to(device)
        labels = replace(all_labels, ids=all_labels.ids[rows].to(device), names=names)
        latents = encode_frames(self.codec, frames, self.prepared.megapixels).to(device)
        styles = None
        if photos.combination == "hallucinate":
            styles = join_moments([photos.style_for(reference.by_photo, name) for name in names])

        def on_step(step: int, denoised: Tensor) -> None:
            done = steps * len(self._results) + (step + 1) * len(rows)
            self._preview(done - 1, denoised, denoised, steps * len(all_frames))

        def job(denoiser: Denoiser) -> Sampled:
            return sample(denoiser, latents, labels.ids, seeds, reference, self.method, styles, on_step)

        size = (latents.shape[2] * 8, latents.shape[3] * 8)
        positive, negative = for_frames([self.positive, self.negative], rows, len(all_frames), size)
        sampled = self._hooked.run(job, latents.shape, reference.schedule, positive, negative, self.cfg)

        images = decode_frames(self.codec, frames, labels, latents, sampled.latents, self.strength).cpu()
        alphas = F.interpolate(sampled.alpha[:, None], frames.shape[2:], mode="bilinear")[:, 0].clamp(0, 1).cpu()
        blended = self.codec.unscaled(torch.lerp(latents, sampled.latents, self.strength.overall)).cpu()
        for i, row in enumerate(rows):
            drawn = draw_labels(reference.pixels.movedim(-1, 0), sampled.reference_labels[i].cpu(), labels.classes)
            self._results[row] = Restyled(images[i], drawn, alphas[i], blended[i])
