"""`astad export`: write a trained segmenter as ONNX."""

import argparse
from pathlib import Path

from ..errors import AstadError
from ..files import require_replaceable
from ..segment.export import export
from ..segment.segmenter import load_segmenter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="RUN", help="a run's folder, or its model.safetensors")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="MODEL.onnx")


def run(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() != ".onnx":
        raise AstadError(f"{args.output} does not end in .onnx. Give -o the name of an ONNX file.")
    require_replaceable(args.output, "export")
    export(load_segmenter(args.model), args.output)
    print(f"Wrote {args.output}. It takes photo, RGB bytes [height, width, 3], and gives class_ids [height, width].")
    return 0
