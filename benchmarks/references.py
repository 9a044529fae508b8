"""What the benchmarks of pictures share: labelling photos with the prior, and restyling bytes with `color`."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import torch

from astad_core.images import Pixels
from astad_core.labels.dataset import Dataset
from astad_core.labels.maps import LabelMaps
from astad_core.prior.bank import load_bank
from astad_core.prior.encoder import load_encoder
from astad_core.prior.learning import RESTYLING_FRAMES, learn_bank
from astad_core.tensors import as_planes, to_pixels
from astad_core.transfer.color import ColorRestyler
from astad_core.transfer.photos import Photo, Photos, label_photos, read_photo


def labeller(dataset: Dataset, saved_bank: Path | None) -> Callable[[Sequence[Path]], Photos]:
    """With the saved bank, or else the default one of `dataset`. Each photo is labelled once."""
    if saved_bank:
        bank = load_bank(saved_bank)
        encoder = load_encoder(bank.encoder_name)
    else:
        encoder = load_encoder()
        bank = learn_bank(encoder, dataset, RESTYLING_FRAMES)

    @cache
    def photo(path: Path) -> Photo:
        return label_photos(encoder, bank, [read_photo(path)]).items[0]

    return lambda paths: Photos(tuple(map(photo, paths)), bank.classes)


def colorer(photos: Photos) -> Callable[[Pixels, Pixels, str], Pixels]:
    """`color` with its defaults, from a frame's RGB, ids and name to RGB."""
    restyler = ColorRestyler()
    look = restyler.prepare(photos)

    def restyle(rgb: Pixels, ids: Pixels, name: str) -> Pixels:
        labels = LabelMaps(torch.tensor(ids[None]), photos.classes, (name,))
        return to_pixels(restyler.restyle(look, as_planes(rgb[None]), labels)[0])

    return restyle
