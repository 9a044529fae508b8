"""`astad transfer`: restyle one labelled frame."""

import argparse
from pathlib import Path

from ..errors import AstadError
from ..files import mark, require_replaceable
from ..frames.folders import list_photos
from ..images import is_flat, write_png
from ..labels.plausibility import read_checked_frame
from .options import add_label_format
from .progress import Terminal
from .restyle_options import add_restyle_options, add_trust_labels, styling_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("frame", type=Path, metavar="FRAME", help="a simulator frame")
    parser.add_argument("labels", type=Path, metavar="LABELS", help="its label file")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.png")
    add_label_format(parser)
    add_trust_labels(parser)
    add_restyle_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() != ".png":
        raise AstadError(f"The output is a PNG, so {args.output} must end in .png.")
    rgb, ids, classes = read_checked_frame(args.frame, args.labels, args.label_format, args.trust_labels)
    if is_flat(rgb):
        raise AstadError(f"{args.frame} is one flat colour, so there is nothing to restyle.")
    sources = [args.frame, args.labels, *(photo for path in args.reference for photo in list_photos(path))]
    if args.output.exists() and any(map(args.output.samefile, sources)):
        raise AstadError(f"{args.output} is one of the inputs. Choose another output.")
    require_replaceable(args.output, "transfer")

    styling = styling_from(args, lambda graphs: graphs.frame)
    with Terminal() as terminal:
        restyled = styling.restyle_frame(args.frame.stem, rgb, ids, classes, terminal)
    write_png(args.output, restyled, {"Software": mark("transfer")})
    print(f"Wrote {args.output}")
    return 0
