"""`astad demo`: restyle a generated street after a generated photo, with `color` and then with the full method."""

import argparse
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..images import Pixels, write_png
from ..labels.classes import CITYSCAPES
from ..scenes import street_scene
from ..server.connection import NoCheckpointError, connect
from ..server.workflows import png_bytes
from .restyle_options import add_effort_options, add_server_options
from .transfer import restyle_frame

GAP = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, default=Path("astad-demo"), help="a folder (default: %(default)s)")
    add_effort_options(parser)
    add_server_options(parser)
    parser.set_defaults(strength=None, class_strengths=None, combine=None, bank=None, seed=None)


def run(args: argparse.Namespace) -> int:
    frame, ids = street_scene(1, "day")
    photo, _ = street_scene(2, "dusk")
    inputs = {"frame": frame, "its labels": CITYSCAPES.paint(ids), "reference, unlabelled": photo}
    with connect(args) as client:
        for args.method in ("color", "astad"):
            try:
                png = restyle_frame(client, args, "demo", frame, ids, CITYSCAPES, {"photo.png": png_bytes(photo)})
            except NoCheckpointError as error:
                print(f"The full method did not run. {error}")
                return 1 if args.checkpoint else 0
            result = np.asarray(Image.open(io.BytesIO(png)))
            path = args.output / f"{args.method}.png"
            write_png(path, side_by_side(inputs | {f"result: {args.method}": result}))
            print(f"Wrote {path}")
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
