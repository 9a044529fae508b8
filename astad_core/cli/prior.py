"""`astad prior`: write a label map for each real photo."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..devices import default_device
from ..errors import AstadError
from ..frames.folders import list_photos
from ..images import Pixels, read_image, write_png
from ..labels.dataset import open_dataset
from ..prior.bank import PrototypeBank, load_bank, save_bank
from ..prior.encoder import ENCODERS, Encoder, load_encoder
from ..prior.infer import MATCHINGS, infer_prior
from ..prior.learning import BANK_FRAMES, learn_bank
from ..tensors import from_pixels
from .options import add_label_format
from .progress import progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", nargs="+", type=Path, metavar="PHOTO", help="a photo, or a folder of photos")
    parser.add_argument("--bank", required=True, type=Path, metavar="DATASET", help="labelled frames, or a saved bank")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FOLDER", help="gets <stem>.png per photo")
    add_label_format(parser)
    parser.add_argument("--save-bank", type=Path, metavar="FILE.safetensors", help="keep the bank for later runs")
    parser.add_argument(
        "--frames", type=int, default=BANK_FRAMES, metavar="N", help="frames to learn from (default: %(default)s)"
    )
    parser.add_argument("--encoder", choices=ENCODERS, help=f"default: {ENCODERS[0]}, or the saved bank's")
    parser.add_argument("--matching", choices=MATCHINGS, default=MATCHINGS[0], help="cosine is the paper's Eq. 1-2")


def run(args: argparse.Namespace) -> int:
    photos = [photo for path in args.photos for photo in list_photos(path)]
    targets = _targets(photos, args.output)
    folders = [path for path in args.photos if path.is_dir()]
    _refuse_inside(args.output, folders)
    if args.save_bank and (args.save_bank.suffix != ".safetensors" or args.save_bank.is_dir()):
        raise AstadError(f"--save-bank must name a .safetensors file, not {args.save_bank}.")
    if args.save_bank and args.save_bank.exists():
        _refuse_unless_bank(args.save_bank)
    encoder, bank = _saved_bank(args) if args.bank.is_file() else _dataset_bank(args)
    if args.save_bank:
        save_bank(bank, args.save_bank)

    written = 0
    for target, photo in tqdm(targets.items(), desc="Photos", unit="photo", disable=None):
        try:
            _write_new(target, infer_prior(encoder, bank, from_pixels(read_image(photo)), args.matching).best.numpy())
        except AstadError as error:
            tqdm.write(f"Skipped: {error}", file=sys.stderr)
            continue
        written += 1
    print(f"Wrote {written} of {len(targets)} label maps to {args.output}")
    return int(written < len(targets))


def _write_new(path: Path, ids: Pixels) -> None:
    """A different file of that name may be ground truth, or a map corrected by hand."""
    if path.exists() and not np.array_equal(read_image(path)[..., 0], ids):
        raise AstadError(f"{path} exists and holds other labels. Delete it, or choose another output folder.")
    write_png(path, ids)


def _targets(photos: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Each output file with its photo."""
    by_stem: dict[str, Path] = {}
    for photo in photos:
        other = by_stem.setdefault(photo.stem.casefold(), photo)  # Many file systems ignore case.
        if other.resolve() != photo.resolve():
            raise AstadError(f"{other} and {photo} would both be written to {photo.stem}.png. Rename one.")
        if folder.exists() and any(map(folder.samefile, (photo.parent, photo.resolve().parent))):
            raise AstadError(f"{folder} holds the photo {photo.name}. Choose another output folder.")
    if folder.exists() and not folder.is_dir():
        raise AstadError(f"{folder} is a file. Name a folder for the output.")
    return {folder / f"{photo.stem}.png": photo for photo in by_stem.values()}


def _refuse_inside(output: Path, sources: Sequence[Path]) -> None:
    for source in sources:
        if output.resolve().is_relative_to(source.resolve()):
            raise AstadError(f"The output folder lies in {source}, which this run reads. Choose one outside it.")


def _refuse_unless_bank(path: Path) -> None:
    try:
        load_bank(path)
    except AstadError:
        raise AstadError(f"{path} exists and is not a bank. Give --save-bank another name.") from None


def _saved_bank(args: argparse.Namespace) -> tuple[Encoder, PrototypeBank]:
    bank = load_bank(args.bank)
    return load_encoder(args.encoder or bank.encoder_name).to(default_device()), bank


def _dataset_bank(args: argparse.Namespace) -> tuple[Encoder, PrototypeBank]:
    if args.frames < 1:
        raise AstadError("--frames must be at least 1.")
    dataset = open_dataset(args.bank, args.label_format)
    _refuse_inside(args.output, dataset.folders)
    encoder = load_encoder(args.encoder or ENCODERS[0]).to(default_device())
    return encoder, learn_bank(encoder, dataset, args.frames, progress_bar("Bank"))
