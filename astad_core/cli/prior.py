"""`astad prior`: write a label map for each real photo."""

import argparse
from itertools import compress
from pathlib import Path

from ..errors import AstadError
from ..images import Pixels, read_image
from ..jobs.styling import local_prior
from ..labels.checks import require_same_classes
from ..labels.dataset import Dataset, open_dataset
from ..labels.formats import AUTO
from ..labels.maps import resize_labels
from ..prior.bank import PrototypeBank, load_bank, save_bank, with_new_classes
from ..prior.cached import CachedPrior
from ..prior.encoder import ENCODERS, PATCH_BUDGET, Encoder
from ..prior.infer import MATCHINGS, infer_prior
from ..prior.learning import BANK_FRAMES, spread_frames
from ..tensors import from_pixels
from ..transfer.photos import PHOTO_MEGAPIXELS
from ..transfer.sizing import shrink_to
from .label_maps import add_photos_and_output, map_paths, refuse_inside, write_maps
from .options import add_dataset_options, dataset_from
from .progress import progress_bar

PATCH_LIMITS = (64, 8192)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_photos_and_output(parser)
    parser.add_argument("--bank", required=True, type=Path, metavar="DATASET", help="labelled frames, or a saved bank")
    add_dataset_options(parser)
    parser.add_argument("--save-bank", type=Path, metavar="FILE.safetensors", help="keep the bank for later runs")
    parser.add_argument(
        "--frames", type=int, default=BANK_FRAMES, metavar="N", help="frames to learn from (default: %(default)s)"
    )
    parser.add_argument("--encoder", choices=ENCODERS, help=f"default: {ENCODERS[0]}, or the saved bank's")
    parser.add_argument("--matching", choices=MATCHINGS, default=MATCHINGS[0], help="cosine is the paper's Eq. 1-2")
    parser.add_argument(
        "--patches",
        type=int,
        default=PATCH_BUDGET,
        metavar="N",
        help="per photo; 4096 finds more thin objects, and takes three times as long (default: %(default)s)",
    )
    parser.add_argument(
        "--labelled", type=Path, metavar="DATASET", help="labelled photos, which add the classes that the bank lacks"
    )
    parser.add_argument("--labelled-format", default=AUTO, metavar="F", help="as --label-format, for --labelled")


def run(args: argparse.Namespace) -> int:
    paths = map_paths(args.photos, args.output)
    if not PATCH_LIMITS[0] <= args.patches <= PATCH_LIMITS[1]:
        raise AstadError(f"--patches must be from {PATCH_LIMITS[0]} to {PATCH_LIMITS[1]}.")
    if args.save_bank and (args.save_bank.suffix != ".safetensors" or args.save_bank.is_dir()):
        raise AstadError(f"--save-bank must name a .safetensors file, not {args.save_bank}.")
    if args.save_bank and args.save_bank.exists():
        _refuse_unless_bank(args.save_bank)
    bank = _bank(args, prior := local_prior())
    encoder = prior.encoder(args.encoder or bank.encoder_name)
    encoder.patch_budget = args.patches
    if args.labelled:
        bank = _with_labelled(encoder, bank, open_dataset(args.labelled, args.labelled_format), args.output)
    if args.save_bank:
        save_bank(bank, args.save_bank)

    def label(photo: Path) -> Pixels:
        """At the size at which restyling sees the photo, so that an untouched map corrects nothing there."""
        picture = from_pixels(read_image(photo))
        maps = infer_prior(encoder, bank, shrink_to(picture[None], PHOTO_MEGAPIXELS)[0], args.matching)
        return resize_labels(maps.best[None], (picture.shape[1], picture.shape[2]))[0].numpy()

    return write_maps(paths, label, bank.classes)


def _with_labelled(encoder: Encoder, bank: PrototypeBank, photos: Dataset, output: Path) -> PrototypeBank:
    refuse_inside(output, photos.folders)
    require_same_classes(bank.classes, photos.classes, "the bank", photos.root)
    extended = with_new_classes(encoder, bank, spread_frames(photos, len(photos)))
    added = compress(bank.classes.names, extended.counts != bank.counts)
    print(f"Classes added from {photos.root}: {', '.join(added) or 'none'}")
    return extended


def _refuse_unless_bank(path: Path) -> None:
    try:
        load_bank(path)
    except AstadError:
        raise AstadError(f"{path} exists and is not a bank. Give --save-bank another name.") from None


def _bank(args: argparse.Namespace, prior: CachedPrior) -> PrototypeBank:
    if args.bank.is_file():
        return load_bank(args.bank)
    if args.frames < 1:
        raise AstadError("--frames must be at least 1.")
    dataset = dataset_from(args, args.bank)
    refuse_inside(args.output, dataset.folders)
    return prior.bank(dataset, args.frames, args.encoder or ENCODERS[0], progress_bar("Bank"))
