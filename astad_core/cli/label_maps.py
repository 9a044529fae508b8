"""A folder of label maps, one for each photo, as `astad prior` and `astad predict` write it."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from ..errors import AstadError
from ..files import atomic_path
from ..frames.folders import list_photos
from ..images import FAST_PNG, Pixels, open_image
from ..labels.classes import ClassSet


def add_photos_and_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", nargs="+", type=Path, metavar="PHOTO", help="a photo, or a folder of photos")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FOLDER", help="gets <stem>.png per photo")


def map_paths(sources: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Each output file with its photo. `sources` are photos or folders of them."""
    by_stem: dict[str, Path] = {}
    for photo in (photo for source in sources for photo in list_photos(source)):
        other = by_stem.setdefault(photo.stem.casefold(), photo)  # Many file systems ignore case.
        if other.resolve() != photo.resolve():
            raise AstadError(f"{other} and {photo} would both be written to {photo.stem}.png. Rename one.")
        if folder.exists() and any(map(folder.samefile, (photo.parent, photo.resolve().parent))):
            raise AstadError(f"{folder} holds the photo {photo.name}. Choose another output folder.")
    if folder.exists() and not folder.is_dir():
        raise AstadError(f"{folder} is a file. Name a folder for the output.")
    refuse_inside(folder, [source for source in sources if source.is_dir()])
    return {folder / f"{photo.stem}.png": photo for photo in by_stem.values()}


def refuse_inside(output: Path, sources: Sequence[Path]) -> None:
    for source in sources:
        if output.resolve().is_relative_to(source.resolve()):
            raise AstadError(f"The output folder lies in {source}, which this run reads. Choose one outside it.")


def write_maps(paths: dict[Path, Path], label: Callable[[Path], Pixels], classes: ClassSet) -> int:
    """Write what `label` makes of each photo, and return the exit status. A photo that fails is named and skipped."""
    written = 0
    for path, photo in tqdm(paths.items(), desc="Photos", unit="photo", disable=None):
        try:
            _write_new(path, label(photo), classes)
            written += 1
        except AstadError as error:
            tqdm.write(f"Skipped: {error}", file=sys.stderr)
    print(f"Wrote {written} of {len(paths)} label maps to {next(iter(paths)).parent}")
    return int(written < len(paths))


def _write_new(path: Path, ids: Pixels, classes: ClassSet) -> None:
    """A palette PNG: programs read class ids, and people see colours."""
    if path.exists():
        with open_image(path) as existing:
            if not np.array_equal(np.asarray(existing), ids):  # It may be ground truth, or corrected by hand.
                raise AstadError(f"{path} exists and holds other labels. Delete it, or choose another output folder.")
    image = Image.fromarray(ids)
    image.putpalette(classes.paint(np.arange(256, dtype=np.uint8)).tobytes())
    with atomic_path(path) as scratch:
        image.save(scratch, **FAST_PNG)
