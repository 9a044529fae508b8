"""`astad gap`: how far each dataset is from unlabelled photos."""

import argparse
from dataclasses import asdict
from pathlib import Path

from torch import Tensor

from ..data_urls import data_url
from ..devices import default_device
from ..errors import AstadError
from ..files import mark, require_replaceable, write_json
from ..frames.folders import list_photos
from ..frames.listing import spread
from ..labels.checks import require_same_classes
from ..labels.dataset import Dataset, open_dataset
from ..prior.bank import PrototypeBank, load_bank
from ..prior.encoder import Encoder, load_encoder
from ..prior.learning import learn_bank, spread_frames
from ..scores.gap import measure_gaps
from ..scores.gap_features import GAP_ENCODER, PATCHES
from ..scores.gap_report import gap_table, write_gap_report
from ..tensors import draw_labels, to_pixels
from ..transfer.looks import is_featureless, thumbnail
from ..transfer.photos import label_photos, read_photo
from ..transfer.sizing import shrink_to
from .options import add_dataset_options, dataset_from
from .progress import progress_bar

MAX_PICTURES = 100  # Of the photos, and of each dataset
COARSE_BANK_FRAMES = 24
PHOTO_MEGAPIXELS = 0.25
SHOWN = 4
SHOWN_SIZE = (400, 400)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("datasets", nargs="+", type=Path, metavar="DATASET", help="each is compared with the first")
    parser.add_argument(
        "--photos", nargs="+", required=True, type=Path, metavar="PHOTO", help="real photos, or folders of them"
    )
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="FOLDER", help="gets results.json and report.html"
    )
    parser.add_argument(
        "--bank", type=Path, metavar="B", help="a saved bank or a dataset, to label the photos (default: the first)"
    )
    add_dataset_options(parser)


def run(args: argparse.Namespace) -> int:
    results, report = args.output / "results.json", args.output / "report.html"
    if args.output.exists() and not args.output.is_dir():
        raise AstadError(f"{args.output} is a file. Name a folder for the output.")
    for path in (results, report):
        require_replaceable(path, "gap")
    datasets = [dataset_from(args, root) for root in args.datasets]
    classes, names = datasets[0].classes, list(map(str, args.datasets))
    for name, dataset in zip(names, datasets, strict=True):
        require_same_classes(classes, dataset.classes, names[0], name)
    found = list(dict.fromkeys(photo for path in args.photos for photo in list_photos(path)))
    paths = spread(found, MAX_PICTURES)
    pictures = list(map(_read_usable, paths))

    encoder = load_encoder(GAP_ENCODER).to(default_device())
    labeller, bank = _prior(args, datasets[0], encoder)
    require_same_classes(bank.classes, classes, "the bank", names[0])
    labelled = label_photos(labeller, bank, pictures, track=progress_bar("Labelling the photos")).items
    photos = [(photo.pixels, photo.labels) for photo in labelled]
    frames = [
        progress_bar(name)(spread_frames(dataset, MAX_PICTURES), min(MAX_PICTURES, len(dataset)))
        for name, dataset in zip(names, datasets, strict=True)
    ]
    gaps = measure_gaps(frames, photos, classes, encoder)

    record = {"about": mark("gap"), "version": 1, "photos": [path.name for path in paths]}
    record |= {"datasets": [{"path": name, **asdict(gap)} for name, gap in zip(names, gaps.datasets, strict=True)]}
    write_json(results, record | {"floor": asdict(gaps.floor) if gaps.floor else None})
    samples = [[_shown(picture) for picture, _ in spread_frames(dataset, SHOWN)] for dataset in datasets]
    pairs = [(_shown(picture), _shown(draw_labels(picture, ids, classes))) for picture, ids in spread(photos, SHOWN)]
    write_gap_report(report, gaps, names, samples, pairs)
    print(f"The gap to {len(paths)} of {len(found)} photos. Lower is closer.\n\n{gap_table(gaps, names)}\n\n{report}")
    return 0


def _read_usable(path: Path) -> Tensor:
    picture = shrink_to(read_photo(path)[None], PHOTO_MEGAPIXELS)[0]
    if is_featureless(thumbnail(picture)):
        raise AstadError(f"{path} is black or flat, so it shows nothing to compare with. Remove it.")
    return picture


def _prior(args: argparse.Namespace, first: Dataset, encoder: Encoder) -> tuple[Encoder, PrototypeBank]:
    """A saved bank keeps its own encoder. One made here needs no finer labels than the gap's patches."""
    if args.bank and args.bank.is_file():
        bank = load_bank(args.bank)
        return load_encoder(bank.encoder_name).to(default_device()), bank
    coarse = Encoder(encoder.name, encoder.model, PATCHES, encoder.mixed_precision)
    dataset = open_dataset(args.bank, args.label_format) if args.bank else first
    return coarse, learn_bank(coarse, dataset, COARSE_BANK_FRAMES, progress_bar("Learning the classes"))


def _shown(picture: Tensor) -> str:
    return data_url(to_pixels(picture), SHOWN_SIZE)
