"""`astad check`: read a whole dataset and report on it."""

import argparse
import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

from ..errors import AstadError
from ..files import atomic_path, mark, require_replaceable
from ..frames.frame import Frame
from ..images import write_png
from ..labels.classes import UNLABELLED
from ..labels.dataset import Dataset, open_dataset, spread
from ..labels.formats import FORMATS
from ..labels.overlay import overlay
from ..labels.survey import Survey, survey_dataset
from ..labels.table_draft import write_draft
from .options import add_label_format

OVERLAYS = 8
SHOWN_PER_PROBLEM = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="a folder of images and labels")
    add_label_format(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FOLDER",
        help="where to put the overlays and the list of problems (default: a new temporary folder)",
    )


def run(args: argparse.Namespace) -> int:
    dataset = open_dataset(args.dataset, args.label_format)
    if args.output and dataset.holds(args.output):
        raise AstadError(f"{args.output} is inside the dataset. Give -o a folder outside it.")
    output = args.output or Path(tempfile.mkdtemp(prefix="astad-check-"))
    require_replaceable(output / "problems.txt", "check")
    print(f"Layout: {dataset.layout_name}\nFormat: {dataset.format_name}\nPairs: {len(dataset):,}", flush=True)
    with tqdm(total=len(dataset), unit="frame", leave=False, disable=None) as progress:
        survey = survey_dataset(dataset, progress.update)

    problems = {
        "Images without labels": dataset.orphan_images,
        "Labels without images": dataset.orphan_labels,
        "Blank images": survey.blank_images,
        "Blank labels": survey.blank_labels,
        "Size mismatches": survey.size_mismatches,
        "Labels outside the format": survey.misfits,
        "Unreadable frames": survey.unreadable,
    }
    print(_problem_list(problems, SHOWN_PER_PROBLEM))
    if survey.readable:
        print(f"\n{_class_table(dataset, survey)}\n")
        _write_overlays(dataset, survey, output / "overlays")
    if any(problems.values()):
        with atomic_path(output / "problems.txt") as scratch:
            scratch.write_text(
                f"{mark('check')}\n\n{_problem_list(problems)}\n", encoding="utf-8", errors="backslashreplace"
            )
        print(f"Every problem is listed in {output / 'problems.txt'}")
    else:
        (output / "problems.txt").unlink(missing_ok=True)
    if survey.strays and dataset.format_name in FORMATS:
        _draft_table(dataset, survey, output / "label-table.csv")
    return int(any(problems.values()))


def _problem_list(problems: dict[str, Sequence[object]], limit: int | None = None) -> str:
    lines = []
    for title, items in problems.items():
        shown = items[:limit]
        lines += [f"{title}: {len(items):,}", *(f"  {item}" for item in shown)]
        if len(shown) < len(items):
            lines.append(f"  and {len(items) - len(shown):,} more")
    return "\n".join(lines)


def _class_table(dataset: Dataset, survey: Survey) -> str:
    names = dict(enumerate(dataset.classes.names)) | {UNLABELLED: "unlabelled"}
    width = max(map(len, names.values()))
    shares = survey.pixels / survey.pixels.sum()
    lines = [f" Id  {'Class':<{width}}   Pixels   Frames"]
    for index, name in names.items():
        share = f"{shares[index]:.2%}" if survey.pixels[index] else "absent"
        lines.append(f"{index:>3}  {name:<{width}}  {share:>7}  {survey.frames_with[index]:>7,}")
    return "\n".join(lines)


def _write_overlays(dataset: Dataset, survey: Survey, folder: Path) -> None:
    def write(frame: Frame, path: Path) -> None:
        write_png(path, overlay(*dataset.read(frame), dataset.classes), {"Software": mark("check")})

    frames = spread(survey.readable, OVERLAYS)
    paths = [folder / f"{frame.name}.overlay.png" for frame in frames]
    for path in paths:
        require_replaceable(path, "check")
    with ThreadPoolExecutor() as pool:
        list(pool.map(write, frames, paths))
    print(f"See that the labels match the images in {folder}")


def _draft_table(dataset: Dataset, survey: Survey, path: Path) -> None:
    if not os.path.lexists(path):  # The user may have worked on it.
        write_draft(path, dataset.label_format, survey.strays)
    print(f"If the labels are your own, complete the table {path} and pass it as --label-format.")
