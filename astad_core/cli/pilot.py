"""`astad pilot`: restyle a subset, train with and without it and SHADE, and score on real photos."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..devices import default_device
from ..errors import AstadError
from ..files import require_replaceable
from ..frames.folders import list_photos
from ..jobs.job import Job
from ..labels.checks import require_same_classes
from ..labels.dataset import Dataset, open_dataset
from ..scores.segmentation import SegmentationScores
from ..segment.extra import require_train_extra
from ..segment.pilot import ARMS, subset, summarise, without_photos
from ..segment.pilot_report import summary_table, write_report
from ..segment.recipe import PRESETS, Recipe
from ..segment.runs import file_list, read_record, write_record
from ..segment.scoring import evaluate
from ..segment.segmenter import load_segmenter
from ..segment.training import train
from .batch import run_job
from .options import add_label_format
from .restyle_options import DEFAULT_METHOD, add_restyle_options, styling_from
from .train import add_recipe_options, open_datasets, recipe_from, training_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="labelled simulator frames")
    parser.add_argument("--real", type=Path, nargs="+", required=True, metavar="DATASET", help="labelled real photos")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the pilot's folder; use it again to resume")
    parser.add_argument("--frames", type=int, default=500, help="how many frames to train on (default: %(default)s)")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each of the four arms (default: %(default)s)")
    add_label_format(parser)
    parser.add_argument(
        "--real-formats", nargs="+", default=["auto"], metavar="FORMAT", help="one for all real sets, or one for each"
    )
    add_restyle_options(parser)
    parser.set_defaults(seed=0)
    add_recipe_options(parser, leave_out=("seed",), steps_flag="--train-steps")  # --steps is the sampler's.


def run(args: argparse.Namespace) -> int:
    require_train_extra()
    if args.frames < 1 or args.seeds < 1:
        raise AstadError("--frames and --seeds must be at least 1.")
    for name in ("results.json", "report.html"):
        require_replaceable(args.output / name, "pilot")
    recipe = recipe_from(args, PRESETS[args.preset])
    source = open_dataset(args.dataset, args.label_format)
    original = subset(source, args.frames, args.seed)
    photos = [photo for reference in args.reference for photo in list_photos(reference)]
    whole_sets = open_datasets(args.real, args.real_formats)
    for real in whole_sets:
        require_same_classes(source.classes, real.classes, source.root, real.root)
    real_sets = [without_photos(real, photos) for real in whole_sets]

    styling = styling_from(args, lambda graphs: graphs.dataset)
    if not run_job(Job(source, styling, args.output / "restyled", only=frozenset(_names(original)))).complete:
        raise AstadError("Some frames could not be restyled, so the arms would differ. Fix them and run again.")
    restyled = subset(open_dataset(args.output / "restyled"), args.frames, args.seed)
    if _names(restyled) != _names(original):
        raise AstadError(f"{restyled.root} holds other frames than this pilot's. Choose a new output folder.")

    seeds = range(args.seed, args.seed + args.seeds)
    scores: dict[str, list[list[SegmentationScores]]] = {arm.name: [] for arm in ARMS}  # By arm, seed and real set.
    for seed in seeds:
        for arm in ARMS:
            folder = args.output / "runs" / f"{arm.name}-seed{seed}"
            frames = restyled if arm.restyled else original
            found = _train_and_score(frames, arm.recipe(recipe, seed), real_sets, folder, args.precision)
            print(f"{folder.name}: mIoU {', '.join(f'{score.mean_iou:.3f}' for score in found)}", flush=True)
            scores[arm.name].append(found)

    results: dict[str, Any] = {
        "source": str(source.root),
        "frames": _names(original),
        "method": args.method or DEFAULT_METHOD,
        "references": [str(photo) for photo in photos],
        "recipe": asdict(recipe),
        "departures_from_paper": recipe.departures(),
        "seeds": list(seeds),
        "real": [
            {
                "name": _short_name(path, args.real),
                "frames": _names(real),
                "references": sorted(set(_names(whole)) - set(_names(real))),
                **summarise({arm: [run[index] for run in runs] for arm, runs in scores.items()}),
            }
            for index, (path, whole, real) in enumerate(zip(args.real, whole_sets, real_sets, strict=True))
        ],
    }
    write_record(args.output / "results.json", "pilot", results)
    write_report(args.output / "report.html", results)
    print(f"\n{summary_table(results)}\n\nReport: {args.output / 'report.html'}")
    return 0


def _short_name(path: Path, among: list[Path]) -> str:
    return path.name if path.name and [other.name for other in among].count(path.name) == 1 else str(path)


def _names(dataset: Dataset) -> list[str]:
    return [frame.name for frame in dataset.frames]


def _train_and_score(
    frames: Dataset, recipe: Recipe, real_sets: list[Dataset], folder: Path, precision: str
) -> list[SegmentationScores]:
    """Do whatever part of one run is not yet in `folder`."""
    with training_bar(folder.name, recipe.steps) as show:
        model = train([frames], recipe, folder, precision=precision, on_progress=show)
    saved = folder / "scores.json"
    scored = {"model_time": model.stat().st_mtime_ns, "files": [file_list(real) for real in real_sets]}
    if not saved.exists() or read_record(saved)["scored"] != scored:
        segmenter = load_segmenter(model)
        segmenter.network.to(default_device())
        write_record(
            saved, "pilot", {"scores": [asdict(evaluate(segmenter, real)) for real in real_sets], "scored": scored}
        )
    return [SegmentationScores(**stored) for stored in read_record(saved)["scores"]]
