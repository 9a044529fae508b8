"""Restyling from Python: one object, for a script or as a random transform in a DataLoader."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from .arrays import as_frames, as_ids, like
from .errors import AstadError
from .images import read_image
from .jobs.styling import Styling, local_prior, pick_photos
from .labels.classes import ClassSet
from .labels.dataset import Dataset, open_dataset
from .labels.decode import read_labels
from .labels.formats import AUTO
from .labels.maps import LabelMaps
from .labels.plausibility import read_checked_labels
from .transfer.choosing import CHOSEN_PHOTOS
from .transfer.methods import make_restyler
from .transfer.restyler import Restyler

AnyPath = str | PathLike[str]


class Restyle:
    """Gives labelled frames the look of some real photos.

    `photos` are files or folders. `bank` teaches the classes: it is a labelled dataset, or a saved bank. `method` is a
    name, with its `options` such as `strength`, or a `Restyler`. The other arguments are those of `astad batch`.
    """

    def __init__(
        self,
        photos: AnyPath | Sequence[AnyPath],
        bank: AnyPath | Dataset,
        method: str | Restyler = "color",
        *,
        combine: str | None = None,
        max_photos: int = CHOSEN_PHOTOS,
        seed: int = 0,
        label_format: str = AUTO,
        trust_labels: bool = False,
        **options: Any,
    ) -> None:
        if options and not isinstance(method, str):
            raise AstadError(f"Give {', '.join(options)} to the restyler itself, or name the method instead.")
        self.restyler = make_restyler(method, options, seed) if isinstance(method, str) else method
        paths = list(map(Path, [photos] if isinstance(photos, str | PathLike) else photos))
        source = _bank_source(bank, label_format)
        saved = source if isinstance(source, Path) else None
        styling = Styling(self.restyler, pick_photos(paths, max_photos), saved, combine or Styling.combination, seed)
        prior = local_prior()
        self._look = styling.look(prior, lambda: prior.bank(source) if isinstance(source, Dataset) else None)
        # Pooling would give a frame the same look in every epoch.
        varied = replace(self._look.photos, combination="hallucinate")
        self._random_look = self._look if combine else self.restyler.prepare(varied)
        self._read_labels = read_labels if trust_labels else read_checked_labels
        self._label_format = label_format if isinstance(source, Path) else source.format_name

    @property
    def classes(self) -> ClassSet:
        """What the ids in the labels stand for."""
        return self._look.photos.classes

    def __call__(self, image: Any, labels: Any, name: str | Sequence[str] | None = None) -> tuple[Any, Any]:
        """Returns the restyled `image`, of the same kind, and the `labels`.

        `image` is a PIL image, an array `[..., H, W, 3]` or a tensor `[..., 3, H, W]`, as bytes or in 0..1, and
        `labels` holds its class ids. Either may be a file instead, which comes back as an array.

        A frame with a `name` gets the look that `astad batch` gives the frame of that name. Without one, it gets a new
        look at each call, drawn from PyTorch's random numbers.
        """
        if isinstance(image, str | PathLike):
            image = read_image(Path(image))
        if isinstance(labels, str | PathLike):
            labels, found = self._read_labels(Path(labels), self._label_format)
            self._look.photos.check_classes(found)
        frames = as_frames(image)
        ids = as_ids(labels, len(self.classes))
        if name is None:
            look, names = self._random_look, tuple(map(str, torch.randint(2**62, (len(frames),)).tolist()))
        else:
            look, names = self._look, (name,) if isinstance(name, str) else tuple(name)
        if len(names) != len(frames):
            raise AstadError(f"There are {len(frames)} frames but {len(names)} names. Give one name for each frame.")
        return like(image, self.restyler.restyle(look, frames, LabelMaps(ids, self.classes, names))), labels


def _bank_source(bank: AnyPath | Dataset, label_format: str) -> Path | Dataset:
    if isinstance(bank, Dataset):
        return bank
    return open_dataset(Path(bank), label_format) if Path(bank).is_dir() else Path(bank)
