"""A training run from start to finish. Calling it again resumes."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from ..devices import default_device
from ..errors import AstadError
from ..labels.checks import require_same_classes
from ..labels.classes import UNLABELLED, ClassSet
from ..labels.dataset import Dataset
from ..labels.manifest import require_finished
from .crops import Crops, read_ahead
from .extra import require_train_extra
from .networks import Network, build_network
from .objective import LOSS_NAMES
from .processes import accelerated, mean_over_processes
from .recipe import Recipe
from .runs import RunFolder, write_record
from .segmenter import SEGMENTER_FILE, Segmenter
from .trainer import Trainer

SAVE_SECONDS = 120.0
LOG_STEPS = 10


@dataclass(frozen=True)
class Progress:
    stage: str  # "checking frames", "selecting styles" or "training"
    done: int  # Steps.
    losses: dict[str, float] = field(default_factory=dict)


def train(
    datasets: Sequence[Dataset],
    recipe: Recipe,
    folder: Path,
    *,
    device: torch.device | None = None,
    precision: str = "auto",
    save_seconds: float = SAVE_SECONDS,
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> Path:
    """Train into `folder` and return the checkpoint's path. To cancel, raise from `on_progress`: no step is lost."""
    require_train_extra()
    for dataset in datasets:
        require_finished(dataset.root, dataset.confine)
    classes, run = _shared_classes(datasets), RunFolder(folder)
    with accelerated(device or default_device(), precision) as accelerator, ExitStack() as held:
        if recipe.batch_size % accelerator.num_processes:
            raise AstadError(
                f"batch_size ({recipe.batch_size}) does not divide among {accelerator.num_processes} processes. "
                "Choose a multiple."
            )
        leads = accelerator.is_main_process
        record = held.enter_context(run.claimed(recipe, datasets)) if leads else {}
        accelerator.wait_for_everyone()
        found = torch.tensor([run.model.exists(), run.state.exists()], device=accelerator.device).float()
        if not torch.allclose(mean_over_processes(found), found):
            raise AstadError(f"The processes see different files in {folder}. Choose a folder that they share.")
        if run.model.exists():
            SEGMENTER_FILE.details(run.model)  # A truncated file is no finished run.
            return run.model
        crops = Crops(datasets, recipe)
        trainer = Trainer(starting_network(recipe, len(classes)), recipe, classes, accelerator)
        if run.state.exists():
            trainer.restore(run.state)
        else:
            _check_frames(crops, on_progress)
        try:
            _run_steps(trainer, crops, run.state if leads else None, save_seconds, on_progress)
        except torch.OutOfMemoryError as error:
            raise AstadError("Training ran out of memory. Lower batch_size or crop_size.") from error
        if leads:
            hardware = {"device": accelerator.device.type, "processes": accelerator.num_processes}
            hardware["mixed_precision"] = accelerator.mixed_precision
            write_record(run.record, "train", {**record, **hardware, "losses": trainer.history})
            Segmenter(trainer.network, recipe, classes).save(run.model)
            run.state.unlink(missing_ok=True)
        accelerator.wait_for_everyone()
    return run.model


def starting_network(recipe: Recipe, class_count: int) -> Network:
    network = build_network(recipe, class_count)
    if recipe.weights != "random":
        source = network.pretrained if recipe.weights == "pretrained" else recipe.weights
        try:
            network.load_backbone(source)
        except Exception as error:  # The Hub, its HTTP client and the file's reader each have errors of their own.
            raise AstadError(
                f"Could not load the backbone of {recipe.model} from {source} ({error!s:.200}). Check the network, or "
                f"download {network.pretrained} from Hugging Face and set `weights` to its folder."
            ) from error
    return network


def _shared_classes(datasets: Sequence[Dataset]) -> ClassSet:
    for dataset in datasets:
        require_same_classes(datasets[0].classes, dataset.classes, datasets[0].root, dataset.root)
    return datasets[0].classes


def _check_frames(crops: Crops, on_progress: Callable[[Progress], None]) -> None:
    """Meet a bad frame now, not hours into the run."""
    labelled = False
    for _, ids in read_ahead(crops.frame, range(len(crops.frames))):
        labelled = labelled or bool((ids != UNLABELLED).any())
        on_progress(Progress("checking frames", 0))
    if not labelled:
        raise AstadError("The frames have no labelled pixel to learn from. Check their label format with astad check.")


def _run_steps(
    trainer: Trainer, crops: Crops, state: Path | None, save_seconds: float, on_progress: Callable[[Progress], None]
) -> None:
    recipe, saved_at = trainer.recipe, time.monotonic()
    recent: list[Tensor] = []

    def save() -> None:
        nonlocal saved_at
        if state and trainer.done:
            _require_finite(recent, trainer.done)
            trainer.save(state)
        saved_at = time.monotonic()

    def report(stage: str) -> None:
        try:
            losses = {name: trainer.history[-1][name] for name in LOSS_NAMES} if trainer.history else {}
            on_progress(Progress(stage, trainer.done, losses))
        except BaseException:  # A cancellation.
            save()
            raise

    numbers = (
        step * recipe.batch_size + row
        for step in range(trainer.done, recipe.steps)
        for row in range(recipe.batch_size)[trainer.own_rows]
    )
    for rgb, ids in crops.batches(numbers, trainer.rows):
        if trainer.basis_is_due(len(crops.frames)):
            trainer.select_basis(crops, lambda: report("selecting styles"))
        recent.append(trainer.step(rgb, ids))
        if trainer.done % LOG_STEPS == 0 or trainer.done == recipe.steps:  # Reading a loss waits for the GPU.
            terms = mean_over_processes(torch.stack(recent).mean(0))
            _require_finite([terms], trainer.done)
            trainer.history.append({"step": trainer.done, **dict(zip(LOSS_NAMES, terms.tolist(), strict=True))})
            recent.clear()
        if time.monotonic() - saved_at >= save_seconds:
            save()
        report("training")


def _require_finite(losses: list[Tensor], step: int) -> None:
    if not all(terms.isfinite().all() for terms in losses):
        raise AstadError(f"The loss is no longer finite by step {step}. Lower learning_rate, or train in float32.")
