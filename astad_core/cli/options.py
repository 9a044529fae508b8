"""Options that several commands share."""

import argparse
from pathlib import Path

from ..labels.dataset import Dataset, open_dataset
from ..labels.formats import AUTO, FORMAT_NAMES


def add_label_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--label-format",
        default=AUTO,
        metavar="F",
        help=f"how the labels are encoded: {', '.join(FORMAT_NAMES)}, or the path of your own table "
        "(default: use a table beside the data or detect it, and stop if the files do not settle it)",
    )


def add_dataset_options(parser: argparse.ArgumentParser) -> None:
    """The options that `dataset_from` reads."""
    add_label_format(parser)
    parser.add_argument(
        "--pictures",
        default="",
        metavar="PATTERN",
        help="which files below the dataset are its pictures, such as 'rgb/*.jpg' (default: work it out)",
    )
    parser.add_argument(
        "--labels",
        default="",
        metavar="PATTERN",
        help="which are its label maps, such as 'seg/*_mask.png', where * is what a pair shares (default: work it out)",
    )


def dataset_from(args: argparse.Namespace, root: Path, labels_optional: bool = False) -> Dataset:
    return open_dataset(
        root, args.label_format, pictures=args.pictures, labels=args.labels, labels_optional=labels_optional
    )
