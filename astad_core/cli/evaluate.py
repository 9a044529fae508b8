"""`astad evaluate`: score a segmenter, or restyled frames against their sources."""

import argparse
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from ..devices import default_device
from ..errors import AstadError
from ..files import require_replaceable
from ..labels.dataset import open_dataset
from ..scores.lpips import lpips
from ..segment.extra import require_train_extra
from ..segment.runs import write_record
from ..segment.scoring import evaluate
from ..segment.segmenter import load_segmenter
from ..segment.splits import scoring_split, split_note
from .options import add_dataset_options, dataset_from
from .predict import add_bfloat16
from .progress import progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("datasets", type=Path, nargs="+", metavar="DATASET", help="each is scored on its own")
    against = parser.add_mutually_exclusive_group(required=True)
    against.add_argument("--model", type=Path, help="a run's folder, or its model.safetensors")
    against.add_argument(
        "--lpips", type=Path, metavar="SOURCE", help="measure how far restyled DATASETs are from this source"
    )
    parser.add_argument("--ignore", nargs="+", default=[], metavar="CLASS", help="leave these classes out of the score")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.json", help="also save the scores and file lists")
    add_dataset_options(parser)
    add_bfloat16(parser)


def run(args: argparse.Namespace) -> int:
    require_train_extra()
    if args.lpips and (args.ignore or args.bfloat16):
        raise AstadError("--ignore and --bfloat16 apply to --model, not to --lpips.")
    if args.output and args.output.suffix.lower() != ".json":
        raise AstadError(f"{args.output} does not end in .json. Give -o the name of a JSON file.")
    if args.output:
        require_replaceable(args.output, "evaluate")
    record = _score_model(args) if args.model else _score_restyling(args)
    if args.output:
        write_record(args.output, "evaluate", record)
    return 0


def _score_model(args: argparse.Namespace) -> dict[str, Any]:
    wholes = [dataset_from(args, root) for root in args.datasets]
    segmenter = load_segmenter(args.model)
    segmenter.network.to(default_device())
    results = []
    print(segmenter.recipe.note())
    for whole in wholes:
        dataset = scoring_split(whole)
        scores = evaluate(segmenter, dataset, args.ignore, progress_bar("Scoring"), args.bfloat16)
        print(f"\n{dataset.root}, {split_note(whole, dataset)}\n{scores.table()}")
        results.append({"dataset": str(dataset.root), **asdict(scores), "frames": [f.name for f in dataset.frames]})
    recipe = {"recipe": asdict(segmenter.recipe), "departures_from_paper": segmenter.recipe.departures()}
    return {"model": str(args.model), **recipe, "ignored": args.ignore, "results": results}


def _score_restyling(args: argparse.Namespace) -> dict[str, Any]:
    source, results = dataset_from(args, args.lpips), []
    for restyled in map(open_dataset, args.datasets):
        distances = lpips(source, restyled, default_device(), progress_bar("Comparing"))
        mean = fmean(distances.values())
        print(f"{restyled.root}, {len(restyled)} frames: LPIPS {mean:.4f}")
        results.append({"dataset": str(restyled.root), "lpips": mean, "frames": distances})
    return {"source": str(source.root), "results": results}
