"""The photos as the full method uses them: one reference for each choice of photos, prepared on first use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ..color import ColorLook
from ..denoiser import Denoiser, DiffusionModel, Probe, Run
from ..photos import Choice, Photo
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
    color: ColorLook
    _references: dict[Choice, Reference] = field(default_factory=dict)  # In the order of their last use

    def references(self, choices: Sequence[Choice]) -> list[Reference]:
        """One for each choice of photos. All are held at once, so give at most `capacity` different ones."""
        for choice in self._references.keys() & set(choices):
            self._references[choice] = self._references.pop(choice)
        for choice in choices:
            if choice not in self._references:
                while len(self._references) >= max(self.capacity, len(set(choices))):
                    del self._references[next(iter(self._references))]
                with explained_out_of_memory(self.model):
                    self._references[choice] = self._prepare(self.photos.items[index] for index in choice)
        return [self._references[choice] for choice in choices]

    @property
    def capacity(self) -> int:
        """How many references can be kept at once, going by those that are ready."""
        sizes = [reference.nbytes for reference in self._references.values()]
        return max(1, self.model.reference_bytes // max(sizes)) if sizes else 1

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
