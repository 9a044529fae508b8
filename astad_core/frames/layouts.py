"""Where a dataset keeps its images and its labels. The known layouts are the data in layouts.json."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from ..errors import AstadError
from .folders import Confine, subfolders

CONVENTIONS = json.loads(Path(__file__).with_name("layouts.json").read_bytes())
_SPLIT_FOLDER = re.compile("|".join(CONVENTIONS["split_folders"]), re.IGNORECASE)
_MAX_SPLIT_DEPTH = 3  # Virtual KITTI's Scene01/clone/frames.


@dataclass(frozen=True)
class Layout:
    name: str
    images: Sequence[str]
    labels: Sequence[str]
    withheld: str = ""  # A pattern for the splits whose labels are not public.


@dataclass(frozen=True)
class Part:
    """A folder of images and the folder of their labels."""

    layout: Layout
    base: Path  # The folder that the layout starts from.
    images: Path
    labels: Path
    prefix: str  # What comes before the names of its frames: "" or "val/".


_LAYOUTS = [Layout(**entry) for entry in CONVENTIONS["layouts"]]


def find_parts(root: Path, confine: Confine) -> list[Part]:
    """The parts of a whole dataset, of a folder of splits, or of one split inside a layout's own folders."""
    if not root.is_dir():
        raise AstadError(f"{root} is not a folder. Name the folder that holds images/ and labels/.")
    if parts := list(_parts_below(root, "", confine)) or list(_part_around(root, confine)):
        return parts
    inside = ", ".join(subfolders(root)[:8]) or "no folders"
    raise AstadError(
        f"{root} is not a dataset: it holds {inside}. Name a folder with images/ and labels/ in it, or one laid out "
        f"as {', '.join(layout.name for layout in _LAYOUTS[:-1])} or GTA5."
    )


def _parts_below(base: Path, prefix: str, confine: Confine) -> Iterator[Part]:
    for layout in _LAYOUTS:
        if folders := _folders(base, product(layout.images, layout.labels), (), confine):
            yield Part(layout, base, *folders, prefix)
            return
    if prefix.count("/") < _MAX_SPLIT_DEPTH:
        for name in filter(_SPLIT_FOLDER.fullmatch, subfolders(base)):
            confine(base / name)
            yield from _parts_below(base / name, f"{prefix}{name}/", confine)


def _part_around(root: Path, confine: Confine) -> Iterator[Part]:
    root = Path(os.path.normpath(root.absolute()))  # Links stay: the labels lie beside a link, not beside its target.
    for base, layout in product(root.parents, _LAYOUTS):
        steps = root.relative_to(base).parts
        for pair in product(layout.images, layout.labels):
            for depth in [folder.count("/") + 1 for folder in pair]:
                entered = "/".join(steps[:depth]).lower() in [folder.lower() for folder in pair]
                if entered and (folders := _folders(base, iter([pair]), steps[depth:], confine)):
                    yield Part(layout, base, *folders, "".join(f"{step}/" for step in steps[depth:]))
                    return


def _folders(
    base: Path, pairs: Iterator[tuple[str, str]], split: Sequence[str], confine: Confine
) -> tuple[Path, Path] | None:
    """The first of `pairs` whose image and label folders both exist."""
    for pair in pairs:
        images = _descend(base, [*pair[0].split("/"), *split], confine)
        if images and (labels := _descend(base, [*pair[1].split("/"), *split], confine)):
            return images, labels
    return None


def _descend(folder: Path, steps: Sequence[str], confine: Confine) -> Path | None:
    """Follow folder names in any letter case."""
    for step in steps:
        matches = [name for name in subfolders(folder) if name.lower() == step.lower()]
        if not matches:
            return None
        folder /= step if step in matches else matches[0]
        confine(folder)
    return folder
