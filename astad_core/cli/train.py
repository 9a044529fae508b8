"""`astad train`: train a segmenter on labelled frames and unlabelled photos."""

import argparse
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from itertools import cycle
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..cache import cache_folder
from ..devices import default_device
from ..errors import AstadError
from ..frames.folders import list_photos
from ..labels.dataset import Dataset, open_dataset
from ..segment.outcome import outcome
from ..segment.processes import PRECISIONS
from ..segment.recipe import PRESETS, STEP_SETTINGS, WITH_SHADE, WITHOUT_SHADE, Recipe
from ..segment.runs import RunFolder
from ..segment.segmenter import load_segmenter
from ..segment.stages import TRAINING, Progress, Reporter
from ..segment.training import SAVE_SECONDS, train
from .options import add_dataset_options


def add_recipe_options(
    parser: argparse.ArgumentParser, preset_help: str, leave_out: tuple[str, ...] = (), steps_flag: str = "--steps"
) -> None:
    group = parser.add_argument_group("recipe", "Each option overrides the preset.")
    group.add_argument("--preset", choices=PRESETS, help=preset_help)
    for setting in fields(Recipe):
        if setting.name in leave_out:
            continue
        flag = steps_flag if setting.name == "steps" else "--" + setting.name.replace("_", "-")
        users = {
            name: recipe
            for name, recipe in PRESETS.items()
            if setting.name not in STEP_SETTINGS or not recipe.is_frozen
        }
        presets = ", ".join(f"{name}: {getattr(recipe, setting.name)}" for name, recipe in users.items())
        meaning, choices = f"{setting.metadata['help']} ({presets})", setting.metadata.get("choices")
        kind: dict[str, Any] = {"type": setting.type, "choices": choices, "metavar": None if choices else "VALUE"}
        if setting.type is bool:
            kind = {"action": argparse.BooleanOptionalAction}
        group.add_argument(flag, dest=f"recipe_{setting.name}", help=meaning, **kind)
    group.add_argument("--precision", choices=PRECISIONS, default="auto", help="default: the hardware's fastest")


def given_settings(args: argparse.Namespace) -> dict[str, Any]:
    given = {setting.name: getattr(args, f"recipe_{setting.name}", None) for setting in fields(Recipe)}
    return {name: value for name, value in given.items() if value is not None}


def photo_maps() -> Path:
    """Where the commands keep the labels inferred for photos, so that later runs need not infer them again."""
    return cache_folder() / "photo-maps"


def open_datasets(roots: list[Path], formats: list[str], pictures: str = "", labels: str = "") -> list[Dataset]:
    """Open datasets with one label format for all, or one for each."""
    if len(formats) not in (1, len(roots)):
        raise AstadError(
            f"{len(formats)} label formats were given for {len(roots)} datasets. Give one, or one for each."
        )
    return [open_dataset(root, name, pictures=pictures, labels=labels) for root, name in zip(roots, cycle(formats))]


@contextmanager
def training_bar(title: str, steps: int) -> Iterator[Callable[[Progress], None]]:
    """One bar, which counts pictures in the stages before training and steps in it."""
    with tqdm(desc=title, total=steps, leave=False, disable=None if _leads() else True) as bar:

        def show(progress: Progress) -> None:
            if bar.disable:
                return
            done, total = progress.pictures or (progress.done, steps)
            if total != bar.total or done < bar.n:
                bar.reset(total)
            losses = ", ".join(f"{name.replace('_', ' ')} {value:.3f}" for name, value in progress.losses.items())
            bar.set_postfix_str(losses if progress.stage == TRAINING else progress.stage, refresh=False)
            bar.update(done - bar.n)

        yield show


def _leads() -> bool:
    return os.environ.get("RANK", "0") == "0"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("datasets", type=Path, nargs="+", metavar="DATASET", help="one or more labelled sources")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the run's folder; use it again to resume")
    parser.add_argument(
        "--photos", type=Path, nargs="+", default=[], metavar="PHOTO", help="unlabelled real photos, or folders of them"
    )
    parser.add_argument(
        "--teacher", type=Path, metavar="RUN", help="a segmenter that labels the photos (default: the prior does)"
    )
    add_dataset_options(parser)
    parser.add_argument(
        "--label-formats", nargs="+", metavar="FORMAT", help="one per dataset, when their formats differ"
    )
    parser.add_argument(
        "--shade",
        action=argparse.BooleanOptionalAction,
        help="all three parts of SHADE (default: only in the paper preset)",
    )
    parser.add_argument(
        "--save-every", type=float, default=SAVE_SECONDS, metavar="SECONDS", help="default: %(default)s"
    )
    add_recipe_options(parser, "default: accurate, or quick when an option asks for a model that is trained by steps")


def run(args: argparse.Namespace) -> int:
    recipe = _recipe(args)
    if args.recipe_photo_share is not None and not args.photos:
        raise AstadError("--photo-share needs --photos.")
    datasets = open_datasets(args.datasets, args.label_formats or [args.label_format], args.pictures, args.labels)
    photos = [photo for path in args.photos for photo in list_photos(path)]
    with training_bar("Training", recipe.steps) as show:
        model = train(
            datasets,
            recipe,
            args.output,
            photos=photos,
            teacher=args.teacher,
            maps=photo_maps(),
            precision=args.precision,
            save_seconds=args.save_every,
            on_progress=show,
        )
        if not _leads():
            return 0
        segmenter = load_segmenter(model)
        segmenter.network.to(default_device())
        report = outcome(RunFolder(args.output), segmenter, datasets, Reporter(show))
    print(report)
    return 0


def _recipe(args: argparse.Namespace) -> Recipe:
    given = {True: WITH_SHADE, False: WITHOUT_SHADE, None: {}}[args.shade] | given_settings(args)
    if "model" in given:
        by_steps = not Recipe(model=given["model"]).is_frozen
    else:
        by_steps = not given.keys().isdisjoint(STEP_SETTINGS)
    return replace(PRESETS[args.preset or ("quick" if by_steps else "accurate")], **given)
