"""Time a SHADE training step against the literal float32 one, and the loader against the step.

python -m benchmarks.training DATASET [recipe options of `astad train`]
"""

import argparse
import copy
import json
from dataclasses import replace
from pathlib import Path
from statistics import median

import torch
from support.literal_shade import literal_terms

from astad_core.cli.options import add_label_format
from astad_core.cli.train import add_recipe_options, given_settings
from astad_core.devices import default_device
from astad_core.labels.dataset import Dataset, open_dataset
from astad_core.progress import untracked
from astad_core.segment.crops import Crops
from astad_core.segment.networks import starting_network
from astad_core.segment.pictures import Pictures
from astad_core.segment.processes import accelerated
from astad_core.segment.recipe import PRESETS, WITH_SHADE, Recipe
from astad_core.segment.trainer import Trainer

from .measure import seconds

WARM_UP = 2
LOADED_BATCHES = 20


def crops_of(dataset: Dataset, recipe: Recipe) -> Crops:
    frames = Pictures.of_frames([dataset], recipe.short_side)
    frames.survey(len(dataset.classes), untracked)
    return Crops(frames, Pictures([], recipe.short_side), recipe)


def batch_numbers(steps: int, recipe: Recipe) -> list[range]:
    return [range(step * recipe.batch_size, (step + 1) * recipe.batch_size) for step in range(steps)]


def time_steps(dataset: Dataset, recipe: Recipe, precision: str, repeats: int) -> dict[str, float | str]:
    """Median seconds. The two steps take turns on the same batches."""
    device, crops = default_device(), crops_of(dataset, recipe)
    network = starting_network(recipe, len(dataset.classes))
    literal = copy.deepcopy(network).to(device, memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    frozen = copy.deepcopy(literal).eval()
    literal.train().backbone.train(not recipe.keep_statistics)
    optimizer = (torch.optim.SGD if recipe.optimizer == "sgd" else torch.optim.AdamW)(literal.parameters(), lr=1e-4)
    batches = list(map(crops.batch, batch_numbers(WARM_UP + repeats, recipe)))
    with accelerated(device, precision) as accelerator:
        trainer = Trainer(network, crops, dataset.classes, accelerator)
        trainer.select_basis(lambda: None)
        styles = trainer.basis[torch.arange(recipe.batch_size) % len(trainer.basis)].to(device)

        def literal_step(*batch: object) -> None:
            literal_terms(literal, frozen, *batch, styles).sum().backward()
            optimizer.step()
            optimizer.zero_grad()

        times = [(seconds(literal_step, *batch), seconds(trainer.step, *batch)) for batch in batches]
        baseline, ours = map(median, zip(*times[WARM_UP:], strict=True))
        return {
            "device": device.type,
            "mixed_precision": accelerator.mixed_precision,
            "literal_step_s": baseline,
            "our_step_s": ours,
            "speed_up": baseline / ours,
        }


def time_loader(dataset: Dataset, recipe: Recipe) -> dict[str, float]:
    """Seconds a batch, once the frames have been surveyed."""
    batches = crops_of(dataset, recipe).batches(batch_numbers(LOADED_BATCHES, recipe), default_device())
    return {"loader_s": seconds(list, map(len, batches)) / LOADED_BATCHES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    add_label_format(parser)
    add_recipe_options(parser, "default: quick", leave_out=("hallucination", "style_weight", "retrospection_weight"))
    args = parser.parse_args()
    dataset = open_dataset(args.dataset, args.label_format)
    recipe = replace(PRESETS[args.preset or "quick"], **WITH_SHADE | given_settings(args))
    setting = {"model": recipe.model, "batch": recipe.batch_size, "crop": recipe.crop_size}
    results = {**time_steps(dataset, recipe, args.precision, args.repeats), **time_loader(dataset, recipe)}
    print(json.dumps({**setting, "threads": torch.get_num_threads(), **results}, indent=1))


if __name__ == "__main__":
    main()
