"""A training run from start to finish. Calling it again resumes."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from ..devices import default_device
from ..errors import AstadError
from ..labels.dataset import Dataset
from ..labels.manifest import require_finished
from .extra import require_train_extra
from .fitting import MAX_FRAMES, fit_frozen
from .frozen import FrozenDino
from .lessons import Lessons
from .networks import starting_network
from .processes import accelerated, mean_over_processes
from .recipe import Recipe
from .runs import RunFolder, checkpoint_in, write_record
from .segmenter import SEGMENTER_FILE, Segmenter
from .splits import split_note, training_split
from .stages import Progress, Reporter
from .steps import train_by_steps

if TYPE_CHECKING:
    from accelerate import Accelerator

SAVE_SECONDS = 120.0


def train(
    datasets: Sequence[Dataset],
    recipe: Recipe,
    folder: Path,
    *,
    photos: Sequence[Path] = (),
    teacher: Path | None = None,
    maps: Path | None = None,
    device: torch.device | None = None,
    precision: str = "auto",
    save_seconds: float = SAVE_SECONDS,
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> Path:
    """Train into `folder` and return the checkpoint's path. To cancel, raise from `on_progress`: no step is lost.

    Validation and test frames are left out. `photos` are unlabelled files. The prior labels
    them, or else the segmenter at `teacher`. Runs that are given the same `maps` folder share those labels.
    """
    require_train_extra()
    if teacher and not photos:
        raise AstadError("`teacher` labels the photos, and there are none. Give `photos` too.")
    for dataset in datasets:
        require_finished(dataset.root, dataset.confine)
    run, reporter = RunFolder(folder), Reporter(on_progress)
    with accelerated(device or default_device(), precision) as accelerator, ExitStack() as held:
        _check_processes(recipe, accelerator.num_processes)
        taught = list(map(training_split, datasets))
        lessons = Lessons(taught, photos, teacher and checkpoint_in(teacher), maps or run.maps, accelerator.device)
        record: dict[str, Any] = {}
        if accelerator.is_main_process:
            sources = {"sources": [str(dataset.root) for dataset in datasets], **lessons.record}
            record = held.enter_context(run.claimed(recipe, sources))
        accelerator.wait_for_everyone()
        found = torch.tensor([run.model.exists(), run.state.exists()], device=accelerator.device).float()
        if not torch.allclose(mean_over_processes(found), found):
            raise AstadError(f"The processes see different files in {folder}. Choose a folder that they share.")
        if run.model.exists():
            SEGMENTER_FILE.details(run.model)  # A truncated file is no finished run.
            return run.model
        recipe = run.recipe()
        segmenter = Segmenter(starting_network(recipe, len(lessons.classes)), recipe, lessons.classes)
        try:
            losses = _learn(segmenter, lessons, run, accelerator, save_seconds, reporter)
        except torch.OutOfMemoryError as error:
            raise AstadError("Training ran out of memory. Lower `batch_size` or `crop_size`.") from error
        if accelerator.is_main_process:
            record |= {"device": accelerator.device.type, "processes": accelerator.num_processes}
            record |= {"mixed_precision": accelerator.mixed_precision, "losses": losses}
            write_record(run.record, "train", record | {"summary": _summary(datasets, lessons, recipe)})
            segmenter.save(run.model)
            run.state.unlink(missing_ok=True)
        accelerator.wait_for_everyone()
    return run.model


def _check_processes(recipe: Recipe, count: int) -> None:
    if recipe.is_frozen and count > 1:
        raise AstadError(f"{recipe.model} is fitted in minutes by one process. Start it without a launcher.")
    if recipe.batch_size % count:
        raise AstadError(
            f"`batch_size` ({recipe.batch_size}) does not divide among {count} processes. Choose a multiple."
        )


def _learn(
    segmenter: Segmenter,
    lessons: Lessons,
    run: RunFolder,
    accelerator: "Accelerator",
    save_seconds: float,
    reporter: Reporter,
) -> list[dict[str, float]]:
    network, recipe = segmenter.network, segmenter.recipe
    if not isinstance(network, FrozenDino):
        return train_by_steps(network, lessons, recipe, run, accelerator, save_seconds, reporter)
    mixed_precision = accelerator.mixed_precision == "bf16"
    fit_frozen(network.to(accelerator.device), lessons, recipe.seed, mixed_precision, run.state, save_seconds, reporter)
    return []


def _summary(datasets: Sequence[Dataset], lessons: Lessons, recipe: Recipe) -> str:
    notes = []
    for whole, part in zip(datasets, lessons.datasets, strict=True):
        spread_over = f"{MAX_FRAMES} of " if recipe.is_frozen and len(part) > MAX_FRAMES else ""
        notes.append(spread_over + split_note(whole, part))
    if lessons.photos:
        notes.append(f"{len(lessons.photos)} photos labelled by {lessons.teacher or 'the prior'}")
    return f"Trained on {' and '.join(notes)}."
