"""`astad check`: read a whole dataset and report on it."""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from tqdm import tqdm

from ..errors import AstadError
from ..files import atomic_path, mark, require_replaceable
from ..frames.frame import Frame
from ..frames.inventory import Inventory
from ..frames.listing import spread
from ..images import Pixels, read_image, write_png
from ..labels.classes import UNLABELLED
from ..labels.dataset import Dataset, UnknownFormatError
from ..labels.detect import readings
from ..labels.formats import FORMATS
from ..labels.meaning import decode
from ..labels.overlay import overlay
from ..labels.plausibility import dataset_doubts
from ..labels.stored import StoredLabels, read_stored
from ..labels.survey import Survey, survey_dataset
from ..labels.table_draft import write_blank_draft, write_draft
from ..labels.turned import labels_for
from ..threads import on_every_core
from .options import add_dataset_options, dataset_from

OVERLAYS = 8
SHOWN_PER_PROBLEM = 5
DRAFT_FILES = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="a folder of pictures and labels")
    add_dataset_options(parser)
    parser.add_argument(
        "--no-labels", action="store_true", help="accept pictures without label maps, as `astad batch --mirror` does"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FOLDER",
        help="where to put the overlays and the list of problems (default: a new temporary folder)",
    )


def run(args: argparse.Namespace) -> int:
    try:
        dataset = dataset_from(args, args.dataset, args.no_labels)
    except UnknownFormatError as error:
        _help_to_choose(error.inventory, _output(args.output, [args.dataset, *error.inventory.folders]))
        raise
    output = _output(args.output, [dataset.root, *dataset.folders])
    require_replaceable(output / "problems.txt", "check")
    print(*dataset.summary, f"Pairs: {sum(bool(frame.label) for frame in dataset.frames):,}", sep="\n", flush=True)
    with tqdm(total=len(dataset), unit="frame", leave=False, disable=None) as progress:
        survey = survey_dataset(dataset, progress.update)

    doubts = [doubt.message for doubt in dataset_doubts(dataset)]
    problems = {
        "Images without labels": dataset.orphan_images,
        "Labels without images": dataset.orphan_labels,
        "Blank images": survey.blank_images,
        "Blank labels": survey.blank_labels,
        "Size mismatches": survey.size_mismatches,
        "Labels that do not fit their pictures": survey.misplaced,
        "Labels with blended boundaries": survey.smoothed,
        "Labels outside the format": survey.misfits,
        "Unreadable frames": survey.unreadable,
        "Doubts about the whole dataset": doubts,
    }
    print(_problem_list(problems, SHOWN_PER_PROBLEM))
    if survey.readable:
        print(f"\n{_class_table(dataset, survey)}\n")
        frames = spread(survey.readable, OVERLAYS)
        _draw({output / f"overlays/{f.name}.overlay.png": partial(_overlay, dataset, f) for f in frames})
        print(f"See that the labels match the images in {output / 'overlays'}")
        if doubts:
            _draw_readings(frames[0], output / "formats")
    if any(problems.values()):
        with atomic_path(output / "problems.txt") as scratch:
            text = f"{mark('check')}\n\n{_problem_list(problems)}\n"
            scratch.write_text(text, encoding="utf-8", errors="backslashreplace")
        print(f"Every problem is listed in {output / 'problems.txt'}")
    else:
        (output / "problems.txt").unlink(missing_ok=True)
    if survey.strays and dataset.format_name in FORMATS:
        _draft_table(output, lambda path: write_draft(path, dataset.label_format, survey.strays))
    return int(any(problems.values()))


def _output(output: Path | None, folders: Sequence[Path]) -> Path:
    if output and any(output.resolve().is_relative_to(folder.resolve()) for folder in folders):
        raise AstadError(f"{output} is inside the dataset. Give -o a folder outside it.")
    return output or Path(tempfile.mkdtemp(prefix="astad-check-"))


def _help_to_choose(inventory: Inventory, output: Path) -> None:
    """For labels that do not reveal their format."""
    print(*inventory.summary, f"Pairs: {len(inventory.frames):,}", sep="\n")
    _draw_readings(inventory.frames[0], output / "formats")
    if next(_readable_labels(inventory.frames), None):
        _draft_table(output, lambda path: write_blank_draft(path, _readable_labels(inventory.frames)))


def _readable_labels(frames: Sequence[Frame]) -> Iterator[StoredLabels]:
    for frame in spread(frames, DRAFT_FILES):
        with suppress(AstadError):
            yield read_stored(frame.sources[-1])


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


def _overlay(dataset: Dataset, frame: Frame) -> Pixels:
    return overlay(*dataset.read(frame), dataset.classes)


def _draw_readings(frame: Frame, folder: Path) -> None:
    """One frame as each format that fits it would read it."""
    try:
        rgb, stored = read_image(frame.image), read_stored(frame.sources[-1])
        maps = {n: labels_for(rgb, decode(stored, FORMATS[n]), frame.image, stored.path) for n in readings([stored])}
    except AstadError:  # What is wrong with the format matters more than what is wrong with this frame.
        return
    if maps:
        _draw({folder / f"{name}.png": partial(overlay, rgb, ids, FORMATS[name].classes) for name, ids in maps.items()})
        print(f"See what each format makes of one frame in {folder}")


def _draw(pictures: dict[Path, Callable[[], Pixels]]) -> None:
    for path in pictures:
        require_replaceable(path, "check")
    list(on_every_core(lambda path: write_png(path, pictures[path](), {"Software": mark("check")}), pictures))


def _draft_table(output: Path, write: Callable[[Path], None]) -> None:
    path = output / "label-table.csv"
    if not os.path.lexists(path):  # The user may have worked on it.
        write(path)
    print(f"If the labels are your own, complete the table {path} and pass it as --label-format.", flush=True)
