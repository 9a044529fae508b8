"""Training by gradient steps, from the start or from a saved state."""

import time
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ..errors import AstadError
from .crops import Crops
from .lessons import Lessons
from .network import Network
from .objective import LOSS_NAMES
from .pictures import Pictures
from .processes import mean_over_processes
from .recipe import Recipe
from .runs import RunFolder
from .stages import TRAINING, Progress, Reporter
from .trainer import Trainer

if TYPE_CHECKING:
    from accelerate import Accelerator

LOG_STEPS = 10


def train_by_steps(
    network: Network,
    lessons: Lessons,
    recipe: Recipe,
    run: RunFolder,
    accelerator: "Accelerator",
    save_seconds: float,
    reporter: Reporter,
) -> list[dict[str, float]]:
    """Returns the losses, averaged over every few steps."""
    resumes = run.state.exists()
    frames = Pictures.of_frames(lessons.datasets, recipe.short_side)
    if not resumes:
        frames.survey(len(lessons.classes), partial(reporter.track, "checking frames"))
        if not frames.shares.any():
            raise AstadError(
                "The frames have no labelled pixel to learn from. Check their label format with astad check."
            )
    with accelerator.main_process_first():  # The others then find the maps kept.
        photos = Pictures(lessons.labelled_photos(reporter), recipe.short_side)
    if not resumes:
        photos.survey(len(lessons.classes), partial(reporter.track, "checking photos"))
    trainer = Trainer(network, Crops(frames, photos, recipe), lessons.classes, accelerator)
    if resumes:
        trainer.restore(run.state)
    _run_steps(trainer, run, save_seconds, reporter)
    return trainer.history


def _run_steps(trainer: Trainer, run: RunFolder, save_seconds: float, reporter: Reporter) -> None:
    recipe, saved_at = trainer.recipe, time.monotonic()
    recent: list[Tensor] = []

    def save() -> None:
        nonlocal saved_at
        if trainer.accelerator.is_main_process and trainer.done:
            _require_finite(recent, trainer.done)
            trainer.save(run.state)
        saved_at = time.monotonic()

    def report(stage: str) -> None:
        try:
            latest = trainer.history[-1] if trainer.history else {}
            reporter.on_progress(Progress(stage, trainer.done, {k: latest[k] for k in LOSS_NAMES if latest.get(k)}))
        except BaseException:  # A cancellation.
            save()
            raise

    size, steps = recipe.batch_size, range(trainer.done, recipe.steps)
    numbers = (range(step * size, (step + 1) * size)[trainer.own_rows] for step in steps)
    for rgb, ids in trainer.crops.batches(numbers, trainer.accelerator.device):
        if trainer.basis_is_due():
            trainer.select_basis(lambda: report("selecting styles"))
        recent.append(trainer.step(rgb, ids))
        if trainer.done % LOG_STEPS == 0 or trainer.done == recipe.steps:  # Reading a loss waits for the GPU.
            terms = mean_over_processes(torch.stack(recent).mean(0))
            _require_finite([terms], trainer.done)
            trainer.history.append({"step": trainer.done, **dict(zip(LOSS_NAMES, terms.tolist(), strict=True))})
            recent.clear()
        if time.monotonic() - saved_at >= save_seconds:
            save()
        report(TRAINING)


def _require_finite(losses: list[Tensor], step: int) -> None:
    if not all(terms.isfinite().all() for terms in losses):
        raise AstadError(f"The loss is no longer finite by step {step}. Lower `learning_rate`, or train in float32.")
