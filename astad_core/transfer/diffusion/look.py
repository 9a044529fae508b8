"""The photos as the full method uses them: one reference for each choice of photos, prepared on first use."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ..denoiser import Denoiser, DiffusionModel, Probe, Run
from ..photos import Photo
from ..restyler import Look
from ..sizing import working_size
from .batches import explained_out_of_memory
from .reference import Reference, prepare_reference, reference_passes
from .schedule import Schedule


@dataclass(frozen=True)
class DiffusionLook(Look):
    """References are large, so only those last used are kept, within the model's `reference_bytes`."""

    model: DiffusionModel
    options: dict[str, Any]  # The restyler's fields that frames must share with the photos
    schedule: Schedule
    seed: int
    _references: dict[Hashable, Reference] = field(default_factory=dict)  # By choice, the last used last

    def references(self, names: Iterable[str]) -> list[Reference]:
        """The reference that each of these frames takes."""
        chosen = [(self.photos.choice(name), name) for name in names]
        wanted = dict(chosen)
        for choice in [choice for choice in wanted if choice in self._references]:
            self._references[choice] = self._references.pop(choice)
        for choice, name in wanted.items():
            if choice not in self._references:
                self._make_room(spared=wanted)
                with explained_out_of_memory(self.model):
                    self._references[choice] = self._prepare(self._photos_for(name))
        return [self._references[choice] for choice, _ in chosen]

    def capacity(self, name: str) -> int:
        """How many references can be kept at once. If none is ready to measure, the frame `name`'s is prepared."""
        ready = self._references.values() or self.references([name])
        return max(1, self.model.reference_bytes // max(reference.nbytes for reference in ready))

    def _photos_for(self, name: str) -> tuple[Photo, ...]:
        return tuple(self.photos.items[index] for index in self.photos.choice(name))

    def _make_room(self, spared: Iterable[Hashable]) -> None:
        if self._references:
            excess = max(0, len(self._references) + 1 - self.capacity(""))
            for choice in [choice for choice in self._references if choice not in spared][:excess]:
                del self._references[choice]

    @torch.no_grad()
    def _prepare(self, chosen: Iterable[Photo]) -> Reference:
        model, schedule, megapixels = self.model, self.schedule, self.options["megapixels"]
        photos = [p.resized(working_size(p.pixels.shape[1], p.pixels.shape[2], megapixels)) for p in chosen]
        latents = [model.codec.encode(photo.pixels[None].to(model.device)).to(model.device) for photo in photos]
        total = len(photos) * len(reference_passes(schedule))
        counts = iter(range(1, total + 1))

        def work(denoiser: Denoiser) -> Reference:
            def counted(noisy: Tensor, sigma: float, probe: Probe) -> Tensor:
                denoised = denoiser(noisy, sigma, probe)
                model.show_progress(next(counts), total, denoised)
                return denoised

            return prepare_reference(counted, photos, latents, len(self.photos.classes), schedule, self.seed)

        reference = model.run(Run(latents[0].shape, schedule.sigmas, self.options["freeu"]), work)
        model.pin(reference.grids, owner=reference)
        return reference
