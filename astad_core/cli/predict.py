"""`astad predict`: label photos with a trained segmenter."""

import argparse
from pathlib import Path

from ..devices import default_device
from ..images import Pixels, read_image
from ..segment.segmenter import load_segmenter
from ..tensors import from_pixels
from .label_maps import add_photos_and_output, map_paths, write_maps


def add_bfloat16(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bfloat16",
        action="store_true",
        help="about three times faster where the hardware has it; a few pixels differ",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_photos_and_output(parser)
    parser.add_argument("--model", required=True, type=Path, metavar="RUN", help="its folder, or its model.safetensors")
    add_bfloat16(parser)


def run(args: argparse.Namespace) -> int:
    paths = map_paths(args.photos, args.output)
    segmenter = load_segmenter(args.model)
    segmenter.network.to(default_device())

    def label(photo: Path) -> Pixels:
        return segmenter.segment(from_pixels(read_image(photo)), args.bfloat16).cpu().numpy()

    return write_maps(paths, label, segmenter.classes)
