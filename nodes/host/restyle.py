"""A batch of frames through the VAE, the sampler and back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import latent_preview
import torch
import torch.nn.functional as F
from torch import Tensor

from ...astad_core.labels.maps import LabelMaps
from ...astad_core.tensors import draw_labels
from ...astad_core.transfer.denoiser import Denoiser
from ...astad_core.transfer.diffusion.full_size import decode_frames, encode_frames
from ...astad_core.transfer.diffusion.sampler import Sampled, sample
from ...astad_core.transfer.diffusion.settings import Parts
from ...astad_core.transfer.moments import join_moments
from ...astad_core.transfer.sizing import working_size
from ...astad_core.transfer.strength import Strength
from .conditioning import BatchPart
from .denoiser import Guidance, with_denoiser
from .memory import frames_per_pass, in_batches
from .models import VaeCodec
from .prepared import PreparedReference


class Restyled(NamedTuple):
    image: Tensor  # [3, H, W]
    reference_map: Tensor  # [3, H', W']
    alpha: Tensor  # [H, W]
    latent: Tensor  # [C, h, w]


@dataclass(frozen=True)
class Restyler:
    codec: VaeCodec
    prepared: PreparedReference
    method: Parts
    strength: Strength
    guidance: Guidance

    def restyle(self, frames: Tensor, labels: LabelMaps) -> list[Restyled]:
        """One result for each of `frames` `[B, 3, H, W]`, whose `labels` carry their seeds."""
        steps = self.prepared.schedule.steps
        preview = latent_preview.prepare_callback(self.codec.model, steps * len(frames))
        results: dict[int, Restyled] = {}

        def work(rows: list[int]) -> None:
            def on_step(step: int, denoised: Tensor) -> None:
                done = steps * len(results) + (step + 1) * len(rows)
                preview(done - 1, denoised, denoised, steps * len(frames))

            part = BatchPart(
                rows, len(frames), working_size(frames.shape[2], frames.shape[3], self.prepared.megapixels)
            )
            restyled = self._together(frames[rows], labels.rows(rows), part.narrow(self.guidance), on_step)
            results.update(zip(rows, restyled, strict=True))

        choices = [self.prepared.photos.choice(name) for name in labels.names]
        size = frames_per_pass(self.codec.model, self.prepared.megapixels)
        for choice in dict.fromkeys(choices):
            in_batches([row for row, own in enumerate(choices) if own == choice], size, work)
        return [results[row] for row in range(len(frames))]

    def _together(
        self, frames: Tensor, labels: LabelMaps, guidance: Guidance, on_step: Callable[[int, Tensor], None]
    ) -> Iterator[Restyled]:
        """Frames that share a reference and fit in memory at once."""
        model, photos = self.codec.model, self.prepared.photos
        reference = self.prepared.of(photos.choice(labels.names[0]))
        frames = frames.to(model.load_device)
        latents = encode_frames(self.codec, frames, self.prepared.megapixels).to(model.load_device)
        styles = None
        if photos.combination == "hallucinate":
            styles = join_moments([photos.style_for(reference.by_photo, name) for name in labels.names])

        def job(denoiser: Denoiser) -> Sampled:
            return sample(denoiser, latents, labels.ids, labels.seeds, reference, self.method, styles, on_step)

        sampled = with_denoiser(job, model, guidance, reference.schedule, latents.shape, self.prepared.freeu)
        images = decode_frames(self.codec, frames, labels, latents, sampled.latents, reference.styled, self.strength)
        maps = [draw_labels(reference.pixels, ids, labels.classes) for ids in sampled.reference_labels.cpu()]
        alphas = F.interpolate(sampled.alpha[:, None], frames.shape[2:], mode="bilinear")[:, 0].clamp(0, 1)
        blended = self.codec.unscaled(torch.lerp(latents, sampled.latents, self.strength.overall))
        return map(Restyled, images.cpu(), maps, alphas.cpu(), blended.cpu())
