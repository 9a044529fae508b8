"""A restyler with its photos, to be run in this process."""

from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass, fields, replace
from functools import cache, partial
from pathlib import Path

import torch

from ..cache import prior_cache
from ..devices import default_device
from ..errors import AstadError
from ..frames.folders import list_photos
from ..images import Pixels
from ..labels.classes import CITYSCAPES, ClassSet
from ..labels.maps import LabelMaps
from ..prior.bank import PrototypeBank, build_bank, load_bank
from ..prior.cached import CachedPrior
from ..prior.encoder import ENCODERS, load_encoder
from ..progress import SILENT, Watcher
from ..tensors import as_planes, to_pixels
from ..transfer.choosing import CHOSEN_PHOTOS, MAX_PHOTOS, choose_photos
from ..transfer.methods import method_name
from ..transfer.photos import COMBINATIONS, labelled_by, read_photo, unlabelled_photos
from ..transfer.restyler import Look, Restyler
from .settings import Settings, files_setting, method_settings

LEARNING, LABELLING = "learning the classes", "labelling the photos"


def pick_photos(paths: Sequence[Path], count: int = CHOSEN_PHOTOS) -> tuple[Path, ...]:
    """At most `count` photos from some files and folders."""
    if not 1 <= count <= MAX_PHOTOS:
        raise AstadError(f"The number of photos to use must lie between 1 and {MAX_PHOTOS}, not {count}.")
    return tuple(choose_photos([photo for path in paths for photo in list_photos(path)], count))


def local_prior() -> CachedPrior:
    """The prior on this machine's best device, with the user's cache."""
    return CachedPrior(cache(lambda name: load_encoder(name).to(default_device())), default_device(), prior_cache())


@dataclass(frozen=True)
class Styling:
    restyler: Restyler
    photos: Sequence[Path]  # From `pick_photos`
    bank: Path | None = None  # A saved one. Without it, the bank is learnt from the frames.
    combination: str = COMBINATIONS[0]
    seed: int = 0  # With a frame's name, it picks the frame's photos.

    def settings(self) -> Settings:
        settings = method_settings(method_name(self.restyler), type(self.restyler), default_device())
        for option in fields(self.restyler):
            default = option.default if option.default_factory is MISSING else option.default_factory()
            if option.compare and (value := getattr(self.restyler, option.name)) != default:
                settings[option.name] = value if isinstance(value, str | float | int) else repr(value)
        own = {
            "photos": files_setting(self.photos),
            "bank": self.bank and files_setting([self.bank]),
            "combination": None if self.combination == Styling.combination else self.combination,
            "photo_seed": self.seed,
        }
        return settings | {name: value for name, value in own.items() if value}

    def look(self, prior: CachedPrior, learn: Callable[[], PrototypeBank | None], watcher: Watcher = SILENT) -> Look:
        """Label the photos and prepare the restyler.

        `learn` is called only if there is no saved bank. If it gives none, the photos stay unlabelled.
        """
        pictures = list(map(read_photo, self.photos))  # A bad photo should not wait for the bank.
        if bank := load_bank(self.bank) if self.bank else learn():
            photos = labelled_by(partial(prior.infer, bank), bank, pictures, watcher.track(LABELLING))
            watcher.note(f"No photo shows: {', '.join(photos.uncovered()) or 'none'}")
        else:
            photos = unlabelled_photos(pictures, CITYSCAPES)
        return self.restyler.prepare(replace(photos, combination=self.combination, seed=self.seed))

    def restyle_frame(self, name: str, rgb: Pixels, ids: Pixels, classes: ClassSet, watcher: Watcher) -> Pixels:
        """RGB `[H, W, 3]` with class ids `[H, W]`. Without a saved bank, the classes are learnt from this frame."""
        frame, labels = as_planes(rgb), LabelMaps(torch.from_numpy(ids)[None], classes, (name,))
        self.restyler.strengths.parse(classes)  # A typing mistake should not wait for the bank.
        prior, pairs = local_prior(), [(frame, labels.ids[0])]
        look = self.look(prior, lambda: build_bank(prior.encoder(ENCODERS[0]), pairs, classes), watcher)
        return to_pixels(self.restyler.restyle(look, frame[None], labels)[0])
