"""Time a SHADE training step against the literal float32 one, and the loader against the step.

python -m benchmarks.training DATASET [recipe options of `astad train`]
"""

import argparse
import copy
import json
from pathlib import Path
from statistics import median

import torch
from support.literal_shade import literal_terms

from astad_core.cli.options import add_label_format
from astad_core.cli.train import add_recipe_options, recipe_from
from astad_core.devices import default_device
from astad_core.labels.dataset import Dataset, open_dataset
from astad_core.segment.crops import Crops
from astad_core.segment.processes import accelerated
from astad_core.segment.recipe import PRESETS, Recipe
from astad_core.segment.trainer import Trainer
from astad_core.segment.training import starting_network

from .measure import seconds

WARM_UP = 2


def time_steps(dataset: Dataset, recipe: Recipe, precision: str, repeats: int) -> dict[str, float | str]:
    """Median seconds. The two steps take turns on the same batches."""
    device, crops = default_device(), Crops([dataset], recipe)
    network = starting_network(recipe, len(dataset.classes))
    literal = copy.deepcopy(network).to(device, memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    frozen = copy.deepcopy(literal).eval()
    literal.train().backbone.train(not recipe.keep_statistics)
    optimizer = (torch.optim.SGD if recipe.optimizer == "sgd" else torch.optim.AdamW)(literal.parameters(), lr=1e-4)
    batches = list(crops.batches(range((WARM_UP + repeats) * recipe.batch_size), recipe.batch_size))
    with accelerated(device, precision) as accelerator:
        trainer = Trainer(network, recipe, dataset.classes, accelerator)
        trainer.select_basis(crops, lambda: None)
        styles = trainer.basis[torch.arange(recipe.batch_size) % len(trainer.basis)].to(device)

        def literal_step(*batch: object) -> None:
            literal_terms(literal, frozen, *batch, styles, dataset.classes.things).sum().backward()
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
    """Seconds a batch in the first epoch, which decodes every file, and in the second, which may find it in memory."""
    crops, count = Crops([dataset], recipe), len(dataset)
    return {
        name: seconds(list, map(len, crops.batches(range(first, first + count), recipe.batch_size)))
        * (recipe.batch_size / count)
        for name, first in (("loader_first_epoch_s", 0), ("loader_second_epoch_s", count))
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    add_label_format(parser)
    add_recipe_options(parser, leave_out=("hallucination", "style_weight", "retrospection_weight"))
    args = parser.parse_args()
    dataset, recipe = open_dataset(args.dataset, args.label_format), recipe_from(args, PRESETS[args.preset])
    setting = {"model": recipe.model, "batch": recipe.batch_size, "crop": recipe.crop_size}
    results = {**time_steps(dataset, recipe, args.precision, args.repeats), **time_loader(dataset, recipe)}
    print(json.dumps({**setting, "threads": torch.get_num_threads(), **results}, indent=1))


if __name__ == "__main__":
    main()
