"""Banks and photos' maps, kept by content between runs. With both at hand, DINOv2 is not even loaded."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from ..cache import keep_newest
from ..devices import prior_precision
from ..errors import AstadError
from ..frames.listing import spread
from ..images import read_image, write_png
from ..labels.dataset import Dataset
from ..progress import Track, untracked
from .bank import PrototypeBank, save_bank
from .encoder import ENCODERS, Encoder
from .infer import MATCHINGS, PRIOR_VERSION, PriorMap, infer_prior
from .kept import reusable_bank, source_hash
from .learning import RESTYLING_FRAMES, learn_bank, origin_of

T = TypeVar("T")

KEPT_BANKS, KEPT_MAPS = 16, 2048  # About 160 MB each


@dataclass(frozen=True)
class CachedPrior:
    encoder: Callable[[str], Encoder]  # By name. It is called whenever one is needed, so it should remember.
    device: torch.device  # Where the encoder runs
    folder: Path | None

    def bank(
        self, dataset: Dataset, count: int = RESTYLING_FRAMES, encoder_name: str = ENCODERS[0], track: Track = untracked
    ) -> PrototypeBank:
        """As `learn_bank`, from those frames that have label maps."""
        dataset = dataset.without_unlabelled()
        frames = spread(dataset.frames, count)
        taken = {frame.name: [source_hash(path, dataset) for path in frame.sources] for frame in frames}
        described = [encoder_name, dataset.classes.to_dict(), origin_of(dataset, count), taken]
        path = self._path(json.dumps(described).encode(), suffix=".safetensors")
        if path and (bank := reusable_bank(path, dataset, count, encoder_name)):
            return _touched(path, bank)
        bank = learn_bank(self.encoder(encoder_name), dataset, count, track)
        if path and bank.origin and bank.origin["frames"] == taken:  # Otherwise other frames stood in for bad ones.
            with suppress(OSError):  # A cache that cannot be written is no reason to stop.
                save_bank(bank, path)
            keep_newest(path.parent, "*.safetensors", KEPT_BANKS)
        return bank

    def infer(self, bank: PrototypeBank, photo: Tensor, matching: str = MATCHINGS[0]) -> PriorMap:
        """As `infer_prior`."""
        described = json.dumps([bank.encoder_name, bank.classes.to_dict(), matching, photo.shape]).encode()
        path = self._path(described, *(part.cpu().numpy().tobytes() for part in (bank.means, photo)), suffix=".png")
        if path:
            with suppress(AstadError):
                best, labels, settled = torch.from_numpy(read_image(path)).unbind(-1)
                return _touched(path, PriorMap(best.contiguous(), labels.contiguous(), settled.bool()))
        maps = infer_prior(self.encoder(bank.encoder_name), bank, photo, matching)
        if path:
            with suppress(OSError):
                write_png(path, np.dstack([maps.best, maps.labels, maps.settled.byte()]))
            keep_newest(path.parent, "*.png", KEPT_MAPS)
        return maps

    def _path(self, *contents: bytes, suffix: str) -> Path | None:
        if self.folder is None:
            return None
        digest = hashlib.sha256(f"{PRIOR_VERSION} {self.device.type} {prior_precision(self.device)}".encode())
        for content in contents:
            digest.update(content)
        return self.folder / f"{digest.hexdigest()[:32]}{suffix}"


def _touched(path: Path, content: T) -> T:
    with suppress(OSError):
        path.touch()
    return content
