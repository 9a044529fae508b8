"""The reference as it travels between nodes."""

from dataclasses import dataclass, field

import comfy.utils
from torch import Tensor

from ...astad_core.transfer.denoiser import Denoiser, Probe
from ...astad_core.transfer.diffusion.reference import Reference, prepare_reference, reference_passes
from ...astad_core.transfer.diffusion.schedule import Schedule
from ...astad_core.transfer.photos import Photos
from ...astad_core.transfer.sizing import working_size
from .denoiser import Guidance, with_denoiser
from .memory import explained_out_of_memory
from .models import VaeCodec


@dataclass
class PreparedReference:
    """The settings that frames must share with the photos, and the work done on the photos.

    When each frame takes one photo, only the latest is kept prepared, so memory does not grow with their number.
    """

    photos: Photos
    codec: VaeCodec
    conditioning: list
    weights: str  # The model's fingerprint
    schedule: Schedule
    megapixels: float
    freeu: bool
    seed: int
    _latest: dict[int | None, Reference] = field(default_factory=dict)

    def of(self, choice: int | None) -> Reference:
        """The reference for one photo's index, or for all photos pooled."""
        if choice not in self._latest:
            self._latest.clear()
            with explained_out_of_memory():
                self._latest[choice] = self._prepare(choice)
        return self._latest[choice]

    def _prepare(self, choice: int | None) -> Reference:
        chosen = self.photos.items if choice is None else self.photos.items[choice : choice + 1]
        photos = [p.resized(working_size(p.pixels.shape[1], p.pixels.shape[2], self.megapixels)) for p in chosen]
        latents = [self.codec.encode(photo.pixels[None]) for photo in photos]
        model, guidance = self.codec.model, Guidance(self.conditioning, self.conditioning)
        bar = comfy.utils.ProgressBar(len(photos) * len(reference_passes(self.schedule)))

        def job(denoiser: Denoiser) -> Reference:
            def counted(noisy: Tensor, sigma: float, probe: Probe) -> Tensor:
                bar.update(1)
                return denoiser(noisy, sigma, probe)

            on_device = [latent.to(model.load_device) for latent in latents]
            return prepare_reference(counted, photos, on_device, len(self.photos.classes), self.schedule, self.seed)

        return with_denoiser(job, model, guidance, self.schedule, latents[0].shape, self.freeu)
