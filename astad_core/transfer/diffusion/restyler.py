"""The full method as a restyler: encode, sample and decode."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...errors import AstadError
from ...labels.maps import LabelMaps, resize_labels
from ...seeds import named_seed
from ..color import ColorRestyler
from ..denoiser import Denoiser, DiffusionModel, Run
from ..moments import join_moments
from ..photos import Photos
from ..restyler import Graphs, Restyler
from ..sizing import MEGAPIXELS
from ..strength import LIGHT_ONLY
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

    version = 2 + ColorRestyler.version  # `color` gives the result its edges and its sky.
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
        look = DiffusionLook(
            photos, self._model, self._shared_options, schedule, self.seed, ColorRestyler().prepare(photos)
        )
        if len(choice := photos.choice("")) == len(photos.items):  # Otherwise the frames say which references to make.
            look.references([choice])
        return look

    def check(self, look: DiffusionLook, frames: Tensor, labels: LabelMaps) -> None:
        super().check(look, frames, labels)
        if self.plain_decode and re.search(rf"[:=]\s*{LIGHT_ONLY}", self.class_strengths.lower()):
            raise AstadError(f"`plain_decode` has no '{LIGHT_ONLY}' classes. Give `class_strengths` numbers only.")
        for name, value in self._shared_options.items():
            if value != look.options[name]:
                raise AstadError(
                    f"`{name}` is {value}, but the photos were prepared with {look.options[name]}. Prepare them again."
                )

    def noise_seeds(self, labels: LabelMaps) -> tuple[int, ...]:
        return tuple(named_seed(self.seed, draw.name) for draw in labels.draws)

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
        choices = [look.photos.choice(draw) for draw in labels.draws]
        if any(len(rows) > 1 for rows in variants):
            look.references(choices[:1])  # Its size says how many variants can be sampled side by side.
        for group in by_references(variants, choices, look.capacity):
            in_batches(model, group, model.frames_per_pass(self.megapixels), work)
        return [edits[row] for row in range(len(frames))]

    @torch.no_grad()
    def apply(self, fit: list[Edit], frames: Tensor, labels: LabelMaps) -> Tensor:
        model, result = self._model, torch.empty_like(frames)
        with explained_out_of_memory(model):
            for row, edit in enumerate(fit):
                frame, own = frames[row].to(model.device), labels.rows([row])
                result[row] = decode_frame(model.codec, edit, frame, own, self.strengths, self.plain_decode)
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
        draws = labels.draws
        references = look.references([look.photos.choice(draws[row]) for row in batch[0]])
        targets = [Target(reference) for reference in references]
        if look.photos.combination == "hallucinate":
            for index, (reference, rows) in enumerate(zip(references, rows_by_target, strict=True)):
                styles = [look.photos.style_for(reference.by_photo, draws[row]) for row in rows]
                targets[index] = Target(reference, join_moments(styles))

        firsts, seeds = rows_by_target[0], self.noise_seeds(labels)
        latents = torch.cat([encode_frames(model, frames[row, None], self.megapixels) for row in firsts])
        small_ids = resize_labels(labels.ids[firsts], (latents.shape[2], latents.shape[3]))
        work: Callable[[Denoiser], list[Sampled]] = partial(
            sample,
            latents=latents,
            labels=torch.stack([without_bonnet(ids, labels.classes) for ids in small_ids]),
            seeds=[seeds[row] for row in firsts],
            targets=targets,
            parts=self.parts,
            on_step=on_step,
        )
        results = model.run(Run(latents.shape, look.schedule.sigmas, self.freeu, firsts), work)
        for reference, rows, sampled in zip(references, rows_by_target, results, strict=True):
            # With no filter, a class borrows from the whole photo.
            styled = reference.styled if self.parts.attention_filter else torch.ones_like(reference.styled)
            for row, original, edited, voted, alpha in zip(rows, latents, *sampled, strict=True):
                yield row, Edit(original, edited, alpha, styled, reference.pixels, voted, look.color)
