"""`astad train`: train a segmenter, with or without SHADE."""

import argparse
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from itertools import cycle
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..errors import AstadError
from ..labels.dataset import Dataset, open_dataset
from ..segment.processes import PRECISIONS
from ..segment.recipe import PRESETS, WITHOUT_SHADE, Recipe
from ..segment.training import SAVE_SECONDS, Progress, train
from .options import add_label_format


def add_recipe_options(
    parser: argparse.ArgumentParser, leave_out: tuple[str, ...] = (), steps_flag: str = "--steps"
) -> None:
    group = parser.add_argument_group("recipe", "Each option overrides the preset.")
    group.add_argument("--preset", choices=PRESETS, default="quick", help="default: %(default)s")
    for setting in fields(Recipe):
        if setting.name in leave_out:
            continue
        flag = steps_flag if setting.name == "steps" else "--" + setting.name.replace("_", "-")
        presets = ", ".join(f"{name}: {getattr(recipe, setting.name)}" for name, recipe in PRESETS.items())
        meaning, choices = f"{setting.metadata['help']} ({presets})", setting.metadata.get("choices")
        kind: dict[str, Any] = {"type": setting.type, "choices": choices, "metavar": None if choices else "VALUE"}
        if setting.type is bool:
            kind = {"action": argparse.BooleanOptionalAction}
        group.add_argument(flag, dest=f"recipe_{setting.name}", help=meaning, **kind)
    group.add_argument("--precision", choices=PRECISIONS, default="auto", help="default: the hardware's fastest")


def recipe_from(args: argparse.Namespace, base: Recipe) -> Recipe:
    given = {setting.name: getattr(args, f"recipe_{setting.name}", None) for setting in fields(Recipe)}
    return replace(base, **{name: value for name, value in given.items() if value is not None})


def open_datasets(roots: list[Path], formats: list[str]) -> list[Dataset]:
    """Open datasets with one label format for all, or one for each."""
    if len(formats) not in (1, len(roots)):
        raise AstadError(
            f"{len(formats)} label formats were given for {len(roots)} datasets. Give one, or one for each."
        )
    return list(map(open_dataset, roots, cycle(formats)))


@contextmanager
def training_bar(title: str, steps: int) -> Iterator[Callable[[Progress], None]]:
    with tqdm(desc=title, total=steps, unit="step", leave=False, disable=None if _leads() else True) as bar:

        def show(progress: Progress) -> None:
            losses = ", ".join(f"{name.replace('_', ' ')} {value:.3f}" for name, value in progress.losses.items())
            bar.set_postfix_str(losses if progress.stage == "training" else progress.stage, refresh=False)
            bar.update(progress.done - bar.n)

        yield show


def _leads() -> bool:
    return os.environ.get("RANK", "0") == "0"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("datasets", type=Path, nargs="+", metavar="DATASET", help="one or more labelled sources")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the run's folder; use it again to resume")
    add_label_format(parser)
    parser.add_argument(
        "--label-formats", nargs="+", metavar="FORMAT", help="one per dataset, when their formats differ"
    )
    parser.add_argument("--no-shade", action="store_true", help="cross-entropy alone: the paper's baseline")
    parser.add_argument(
        "--save-every", type=float, default=SAVE_SECONDS, metavar="SECONDS", help="default: %(default)s"
    )
    add_recipe_options(parser)


def run(args: argparse.Namespace) -> int:
    recipe = recipe_from(args, replace(PRESETS[args.preset], **(WITHOUT_SHADE if args.no_shade else {})))
    datasets = open_datasets(args.datasets, args.label_formats or [args.label_format])
    with training_bar("Training", recipe.steps) as show:
        model = train(
            datasets, recipe, args.output, precision=args.precision, save_seconds=args.save_every, on_progress=show
        )
    if _leads():
        print(recipe.note())
        print(f"Trained on {sum(map(len, datasets))} frames: {model}")
    return 0
