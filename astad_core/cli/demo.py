"""`astad demo`: restyle a generated street after a generated photo, with `color` and then with the full method."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..files import mark, require_replaceable
from ..images import Pixels, write_png
from ..jobs.styling import Styling
from ..labels.classes import CITYSCAPES
from ..scenes import street_scene
from ..server.checkpoint import NoCheckpointError
from ..server.styling import ServedStyling
from ..server.workflows import apply_options, shipped_workflow
from ..transfer.color import ColorRestyler
from .progress import Terminal
from .restyle_options import EFFORT_OPTIONS, add_effort_options, add_server_options, given, server_from

GAP = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, default=Path("astad-demo"), help="a folder (default: %(default)s)")
    add_effort_options(parser)
    add_server_options(parser)


def run(args: argparse.Namespace) -> int:
    frame, ids = street_scene(1, "day")
    photo, _ = street_scene(2, "dusk")
    inputs = {"frame": frame, "its labels": CITYSCAPES.paint(ids), "reference, unlabelled": photo}
    graph = shipped_workflow("full-method")
    apply_options(graph, given(args, *EFFORT_OPTIONS))
    with tempfile.TemporaryDirectory() as scratch, Terminal() as terminal:
        write_png(reference := Path(scratch, "photo.png"), photo)
        stylings: dict[str, Styling | ServedStyling] = {
            "color": Styling(ColorRestyler(), [reference]),
            "astad": ServedStyling(graph, server_from(args), [reference]),
        }
        for method, styling in stylings.items():
            require_replaceable(path := args.output / f"{method}.png", "demo")
            try:
                result = styling.restyle_frame("demo", frame, ids, CITYSCAPES, terminal)
            except NoCheckpointError as error:
                terminal.note(f"The full method did not run. {error}")
                return 1 if args.checkpoint else 0
            write_png(path, side_by_side(inputs | {f"result: {method}": result}), {"Software": mark("demo")})
            terminal.note(f"Wrote {path}")
    return 0


def side_by_side(panels: dict[str, Pixels]) -> Pixels:
    """Four captioned pictures of one size, two by two."""
    height, width, _ = next(iter(panels.values())).shape
    sheet = Image.new("RGB", (2 * width + GAP, 2 * height + GAP), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(height // 16)
    for index, (caption, pixels) in enumerate(panels.items()):
        left, top = index % 2 * (width + GAP), index // 2 * (height + GAP)
        sheet.paste(Image.fromarray(pixels), (left, top))
        corner = (left + 24, top + height - 20)
        box = draw.textbbox(corner, caption, font, anchor="ld")
        draw.rounded_rectangle((box[0] - 12, box[1] - 8, box[2] + 12, box[3] + 8), 8, "black")
        draw.text(corner, caption, "white", font, anchor="ld")
    return np.asarray(sheet)
