"""Options that several commands share."""

import argparse

from ..labels.formats import AUTO, FORMAT_NAMES


def add_label_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--label-format",
        default=AUTO,
        metavar="F",
        help=f"how the labels are encoded: {', '.join(FORMAT_NAMES)}, or the path of your own CSV table "
        "(default: detect it, and stop if the files do not settle it)",
    )
