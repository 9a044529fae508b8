"""The full method as a restyler: encode, sample and decode."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...errors import AstadError
from ...labels.maps import LabelMaps
from ...seeds import named_seed
from ..denoiser import Denoiser, DiffusionModel, Run
from ..moments import join_moments
from ..photos import Photos
from ..restyler import Graphs, Restyler
from ..sizing import MEGAPIXELS
from .batches import Variants, by_references, explained_out_of_memory, find_variants, in_batches
from .full_size import Edit, decode_frame, encode_frames, without_bonnet
from .look import DiffusionLook
from .sampler import Sampled, Target, sample
from .schedule import START_TIMESTEP, STEPS, Schedule
from .settings import Parts

SHARED_OPTIONS = ("steps", "start_timestep", "megapixels", "freeu")  # The same for the frames as for the photos


@dataclass(frozen=True, kw_only=True)
class DiffusionRestyler(Restyler[DiffusionLook, list[Edit]]):
    """Gives each class the texture and colours that it has in the photos, with a diffusion model."""

    version = 2
    graphs = Graphs("ASTADSampler", "full-method", "dataset-batch")
    needs_checkpoint = True

    seed: int = 0
    steps: int = STEPS
    megapixels: float = MEGAPIXELS
    start_timestep: int = START_TIMESTEP
    freeu: bool = True
    plain_decode: bool = False  # The paper's output: the decoded latent, scaled up, with no detail restored
    parts: Parts = field(default_factory=Parts)
    model: DiffusionModel | None = field(default=None, repr=False, compare=False)

    def prepare(self, photos: Photos) -> DiffusionLook:
        schedule = Schedule.from_model(self._model.sigmas, self.steps, self.start_timestep)
        look = DiffusionLook(photos, self._model, self._shared_options, schedule, self.seed)
        if len(photos.choice("")) == len(photos.items):  # Otherwise the frames say which references to make.
            look.references([""])
        return look

    def check(self, look: DiffusionLook, frames: Tensor, labels: LabelMaps) -> None:
        super().check(look, frames, labels)
        for name, value in self._shared_options.items():
            if value != look.options[name]:
                raise AstadError(
                    f"`{name}` is {value}, but the photos were prepared with {look.options[name]}. Prepare them again."
                )

    def noise_seeds(self, labels: LabelMaps) -> tuple[int, ...]:
        return tuple(named_seed(self.seed, name) for name in labels.names)

    @torch.no_grad()
    def fit(self, look: DiffusionLook, frames: Tensor, labels: LabelMaps) -> list[Edit]:
        """Rows with the same picture, labels and noise share that frame's own passes, which are half of all."""
        model, edits = self._model, dict[int, Edit]()

        def same_frame(row: int, other: int) -> bool:
            same = torch.equal(labels.ids[row], labels.ids[other]) and torch.equal(frames[row], frames[other])
            return same and model.guides_alike(row, other)

        def work(batch: list[Variants]) -> None:
            def on_step(step: int, denoised: Tensor) -> None:
                done = self.steps * len(edits) + (step + 1) * sum(map(len, batch))
                model.show_progress(done, self.steps * len(frames), denoised)

            edits.update(list(self._sample(look, frames, labels, batch, on_step)))

        variants = find_variants(self.noise_seeds(labels), same_frame)
        choices = [look.photos.choice(name) for name in labels.names]
        for group in by_references(variants, choices, look.capacity(labels.names[0])):
            in_batches(model, group, model.frames_per_pass(self.megapixels), work)
        return [edits[row] for row in range(len(frames))]

    @torch.no_grad()
    def apply(self, fit: list[Edit], frames: Tensor, labels: LabelMaps) -> Tensor:
        model, result = self._model, torch.empty_like(frames)
        with explained_out_of_memory(model):
            for row, edit in enumerate(fit):
                frame, ids = frames[row].to(model.device), labels.ids[row].to(model.device)
                result[row] = decode_frame(
                    model.codec, edit, frame, ids, labels.classes, self.strengths, self.plain_decode
                )
        return result

    @property
    def _model(self) -> DiffusionModel:
        if self.model is None:
            raise AstadError(
                "The full method needs a diffusion model. Run it in ComfyUI, or give DiffusionRestyler a `model`, "
                "such as PlainModel(denoiser, codec, sigmas)."
            )
        return self.model

    @property
    def _shared_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SHARED_OPTIONS}

    def _sample(
        self,
        look: DiffusionLook,
        frames: Tensor,
        labels: LabelMaps,
        batch: list[Variants],
        on_step: Callable[[int, Tensor], None],
    ) -> Iterator[tuple[int, Edit]]:
        """The edit of each row, for frames that take the same references and fit in memory at once."""
        model, rows_by_target = self._model, [list(rows) for rows in zip(*batch, strict=True)]
        references = look.references(labels.names[row] for row in batch[0])
        targets = [Target(reference) for reference in references]
        if look.photos.combination == "hallucinate":
            for index, (reference, rows) in enumerate(zip(references, rows_by_target, strict=True)):
                styles = [look.photos.style_for(reference.by_photo, labels.names[row]) for row in rows]
                targets[index] = Target(reference, join_moments(styles))

        firsts, seeds = rows_by_target[0], self.noise_seeds(labels)
        latents = torch.cat([encode_frames(model, frames[row, None], self.megapixels) for row in firsts])
        work: Callable[[Denoiser], list[Sampled]] = partial(
            sample,
            latents=latents,
            labels=torch.stack([without_bonnet(labels.ids[row], labels.classes) for row in firsts]),
            seeds=[seeds[row] for row in firsts],
            targets=targets,
            parts=self.parts,
            on_step=on_step,
        )
        results = model.run(Run(latents.shape, look.schedule.sigmas, self.freeu, firsts), work)
        for reference, rows, sampled in zip(references, rows_by_target, results, strict=True):
            for row, original, edited, voted, alpha in zip(rows, latents, *sampled, strict=True):
                yield row, Edit(original, edited, alpha, reference.styled, reference.pixels, voted)
