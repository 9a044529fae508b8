"""`astad pilot`: train on a sample in each way that a user could choose, and score on real photos."""

import argparse
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..devices import default_device
from ..errors import AstadError
from ..files import require_replaceable
from ..frames.folders import list_photos
from ..jobs.job import Job
from ..jobs.styling import Styling
from ..labels.checks import require_same_classes
from ..labels.dataset import Dataset, open_dataset
from ..scores.segmentation import SegmentationScores
from ..segment.extra import require_train_extra
from ..segment.lessons import Lessons
from ..segment.pilot import ARMS, ORIGINAL, PLAIN, RESTYLED, Arm, subset, summarise
from ..segment.pilot_photos import labelled_by_prior, other_than, set_aside, without_photos
from ..segment.pilot_report import summary_table, write_report
from ..segment.pilot_runs import gaps_to, scores_of
from ..segment.plain_color import PlainColor
from ..segment.processes import fastest_precision
from ..segment.recipe import PRESETS, WITH_SHADE, Recipe
from ..segment.runs import write_record
from ..segment.splits import scoring_split, training_split
from ..segment.stages import Reporter
from ..segment.training import train
from .batch import run_job
from .options import add_dataset_options, dataset_from
from .restyle_options import DEFAULT_METHOD, add_restyle_options, styling_from
from .train import add_recipe_options, given_settings, open_datasets, photo_maps, training_bar


@dataclass(frozen=True)
class RealSet:
    name: str
    scored: Dataset
    left_out: list[str]  # Its frames that show a photo which is learnt from
    by_prior: bool = False  # Its labels are inferred, so its scores are agreement with the prior.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="labelled simulator frames")
    parser.add_argument(
        "--real",
        type=Path,
        nargs="+",
        default=[],
        metavar="DATASET",
        help="labelled real photos to score on (default: keep a quarter of the photos aside, labelled by the prior)",
    )
    parser.add_argument(
        "--photos", type=Path, nargs="+", default=[], metavar="PHOTO", help="to train on (default: all of --reference)"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, help="the pilot's folder; use it again to resume")
    parser.add_argument("--frames", type=int, default=500, help="how many frames to train on (default: %(default)s)")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each arm (default: %(default)s)")
    parser.add_argument("--arms", nargs="+", choices=ARMS, metavar="ARM", help=f"some of {', '.join(ARMS)}")
    add_dataset_options(parser)
    parser.add_argument("--real-formats", nargs="+", metavar="FORMAT", help="one for all real sets, or one for each")
    add_restyle_options(parser)
    parser.set_defaults(seed=0)
    add_recipe_options(parser, "default: quick", ("seed",), steps_flag="--train-steps")  # --steps is the sampler's.


def run(args: argparse.Namespace) -> int:
    require_train_extra()
    if args.frames < 1 or args.seeds < 1:
        raise AstadError("--frames and --seeds must be at least 1.")
    if args.real_formats and not args.real:
        raise AstadError("--real-formats needs --real.")
    for name in ("results.json", "report.html"):
        require_replaceable(args.output / name, "pilot")
    recipe, arms = _design(args)
    source = dataset_from(args, args.dataset)
    original = subset(training_split(source), args.frames, args.seed)

    references, photos = _files(args.reference), _files(args.photos)
    aside = [] if args.real else set_aside(references + photos)
    if aside:
        references, photos = other_than(references, aside), other_than(photos, aside)
        if not references:
            raise AstadError("The only reference was kept aside to score. Give --reference more photos, or --real.")
    styling = styling_from(argparse.Namespace(**vars(args) | {"reference": references}), lambda graphs: graphs.dataset)
    real_sets = (
        _labelled_sets(args, source, [*styling.photos, *photos]) if args.real else [_aside(args, original, aside)]
    )
    photos = photos or other_than(references, [frame.image for real in real_sets for frame in real.scored.frames])

    job = Job(source, styling, args.output / RESTYLED, only=frozenset(_names(original)))
    frames = {ORIGINAL: original, RESTYLED: _restyled(job, original)}
    plain = Styling(PlainColor(), styling.photos, styling.bank or job.folder.bank.path, seed=args.seed)
    frames[PLAIN] = _restyled(replace(job, styling=plain, output=args.output / PLAIN), original)

    seeds = range(args.seed, args.seed + args.seeds)
    scores: dict[str, list[list[SegmentationScores]]] = {arm.name: [] for arm in arms}  # By arm, seed and real set.
    for seed in seeds:
        for arm in arms:
            folder, own = args.output / "runs" / f"{arm.name}-seed{seed}", arm.recipe(recipe, seed)
            found = _train_and_score(
                frames[arm.frames], photos if arm.photos else [], own, real_sets, folder, args.precision
            )
            print(f"{folder.name}: mIoU {', '.join(f'{score.mean_iou:.3f}' for score in found)}", flush=True)
            scores[arm.name].append(found)

    results: dict[str, Any] = {
        "source": str(source.root),
        "frames": _names(original),
        "method": args.method or DEFAULT_METHOD,
        "references": list(map(str, styling.photos)),
        "photos": [str(photo) for photo in photos if any(arm.photos for arm in arms)],
        "recipe": asdict(recipe),
        "departures_from_paper": recipe.departures(),
        "seeds": list(seeds),
        "real": [
            {
                "name": real.name,
                "by_prior": real.by_prior,
                "frames": _names(real.scored),
                "references": real.left_out,
                "gaps": gaps_to(real.scored, frames),
                **summarise({arm: [run[index] for run in runs] for arm, runs in scores.items()}),
            }
            for index, real in enumerate(real_sets)
        ],
    }
    write_record(args.output / "results.json", "pilot", results)
    write_report(args.output / "report.html", results)
    print(f"\n{summary_table(results)}\n\nReport: {args.output / 'report.html'}")
    return 0


def _design(args: argparse.Namespace) -> tuple[Recipe, list[Arm]]:
    """The recipe of the arms with SHADE, from which the others follow."""
    base, given = PRESETS[args.preset or "quick"], given_settings(args)
    if replace(base, **given).is_frozen:
        raise AstadError(
            "The pilot's arms are trained by steps, and it has a frozen arm already. Choose another --model."
        )
    return replace(base, **WITH_SHADE | given), [arm for name, arm in ARMS.items() if name in (args.arms or ARMS)]


def _files(paths: list[Path]) -> list[Path]:
    return [photo for path in paths for photo in list_photos(path)]


def _names(dataset: Dataset) -> list[str]:
    return [frame.name for frame in dataset.frames]


def _labelled_sets(args: argparse.Namespace, source: Dataset, learnt_from: list[Path]) -> list[RealSet]:
    sets, names = [], [path.name for path in args.real]
    for path, real in zip(args.real, open_datasets(args.real, args.real_formats or ["auto"]), strict=True):
        require_same_classes(source.classes, real.classes, source.root, real.root)
        whole = scoring_split(real)
        scored, name = without_photos(whole, learnt_from), path.name if names.count(path.name) == 1 else ""
        sets.append(RealSet(name or str(path), scored, sorted(set(_names(whole)) - set(_names(scored)))))
    return sets


def _aside(args: argparse.Namespace, original: Dataset, photos: list[Path]) -> RealSet:
    with training_bar("Photos kept aside", len(photos)) as show:
        lessons = Lessons([original], photos, None, photo_maps(), default_device())
        labelled = labelled_by_prior(lessons, args.output / "kept-aside", Reporter(show))
    return RealSet("agreement with the prior", labelled, [], by_prior=True)


def _restyled(job: Job, original: Dataset) -> Dataset:
    if not run_job(job).complete:
        raise AstadError("Some frames could not be restyled, so the arms would differ. Fix them and run again.")
    restyled, names = open_dataset(job.output), set(_names(original))
    restyled = replace(restyled, frames=tuple(frame for frame in restyled.frames if frame.name in names))
    if _names(restyled) != _names(original):
        raise AstadError(f"{restyled.root} holds other frames than this pilot's. Choose a new output folder.")
    return restyled


def _train_and_score(
    frames: Dataset, photos: list[Path], recipe: Recipe, real_sets: list[RealSet], folder: Path, precision: str
) -> list[SegmentationScores]:
    with training_bar(folder.name, recipe.steps) as show:
        model = train([frames], recipe, folder, photos=photos, maps=photo_maps(), precision=precision, on_progress=show)
    bfloat16 = (fastest_precision(default_device()) if precision == "auto" else precision) == "bfloat16"
    return scores_of(model, [real.scored for real in real_sets], bfloat16)
