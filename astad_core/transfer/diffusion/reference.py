"""Everything that depends only on the photos, computed once for any number of frames."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor

from ...images import Pixels
from ...labels.classes import UNLABELLED
from ...labels.maps import resize_labels
from ...seeds import named_seed
from ...tensors import to_pixels
from ..denoiser import Denoiser, Probe, Site
from ..moments import Moments, class_moments, erode, join_moments
from ..photos import Photo, shows
from .mosaic import Mosaic
from .schedule import Schedule


class Kept(NamedTuple):
    """Names a tensor kept from the reference's pass."""

    layer: Hashable
    part: str  # "keys", "values" or "features"


@dataclass(frozen=True)
class Reference:
    """A mosaic of the photos, held on the CPU. Each step's share of it visits the device for that step alone."""

    schedule: Schedule
    class_count: int
    pixels: Pixels  # [H, W, 3], for display
    noisy: Tensor  # [steps + 1, 1, C, h, w]
    labels: Tensor  # [h, w]
    contested: Tensor  # [h, w], as in Photo
    guesses: Tensor  # [h, w]: the map that AdaIN reads, as `_guesses` gives it
    kept: dict[int, dict[Kept, Tensor]]  # By step; each is a grid [h', w', C]
    by_photo: Moments  # Of the clean latents

    @property
    def styled(self) -> Tensor:
        """Which classes `[K]` the photos show."""
        return shows(self.by_photo.share.amax(0)[:, 0])

    @property
    def grids(self) -> list[Tensor]:
        return [grid for grids in self.kept.values() for grid in grids.values()]

    @property
    def nbytes(self) -> int:
        return self.noisy.nbytes + sum(grid.nbytes for grid in self.grids)

    def kept_on(self, device: torch.device, step: int) -> dict[Kept, Tensor]:
        return {name: grid.to(device, non_blocking=True) for name, grid in self.kept.get(step, {}).items()}


@dataclass
class _Keeper(Probe):
    injects: bool
    grids: dict[Kept, Tensor] = field(default_factory=dict)

    def observe(self, site: Site, tokens: Tensor) -> None:
        self._keep(site, "features", tokens)

    def attend(self, site: Site, queries: Tensor, keys: Tensor, values: Tensor, plain: Callable[[], Tensor]) -> Tensor:
        if self.injects:
            self._keep(site, "keys", keys)
            self._keep(site, "values", values)
        return plain()

    def _keep(self, site: Site, part: str, tokens: Tensor) -> None:
        if site.branch is None:
            self.grids[Kept(site.layer, part)] = tokens[0].unflatten(0, site.grid).cpu()


def reference_passes(schedule: Schedule) -> range:
    """The steps at which a photo goes through the model. Earlier ones need only its noisy latent."""
    return range(schedule.first_hybrid, schedule.steps)


def _guesses(photo: Photo) -> Tensor:
    """The photo's best class `[H, W]` even where the prior is unsure, less one image pixel along each edge.

    The authors label every pixel and erode before they shrink. Either change would lower a class's share in Eq. 14.
    """
    return erode(photo.labels.where(photo.labels != UNLABELLED, photo.contested)[None])[0]


def prepare_reference(
    denoiser: Denoiser,
    photos: Sequence[Photo],
    latents: Sequence[Tensor],
    class_count: int,
    schedule: Schedule,
    seed: int,
) -> Reference:
    """Run the model over `photos`, which are at working size, with their `latents` `[1, C, h, w]`."""
    mosaic = Mosaic([photo.labels for photo in photos], class_count)
    pixels, maps, noisy_pieces, by_photo = [], [], [], []
    kept_pieces: dict[int, dict[Kept, list[Tensor]]] = defaultdict(lambda: defaultdict(list))

    for index, (photo, latent) in enumerate(zip(photos, latents, strict=True)):
        full_maps = torch.stack([photo.labels, photo.contested, _guesses(photo)])
        small_maps = resize_labels(full_maps, (latent.shape[2], latent.shape[3]))
        noisy = schedule.add_noise(latent, [named_seed(seed, "reference")])
        by_photo.append(class_moments(latent.cpu(), small_maps[2:], class_count))
        pixels.append(mosaic.cut(index, photo.pixels.movedim(0, -1)))
        maps.append(mosaic.cut(index, small_maps.movedim(0, -1)))
        noisy_pieces.append(mosaic.cut(index, rearrange(noisy.cpu(), "level 1 c h w -> h w (level c)")))
        for step in reference_passes(schedule):
            keeper = _Keeper(injects=step >= schedule.first_injected)
            denoiser(noisy[step], schedule.sigmas[step], keeper)
            for name, grid in keeper.grids.items():
                kept_pieces[step][name].append(mosaic.cut(index, grid))

    def joined(pieces: list[Tensor]) -> Tensor:
        grid = mosaic.join(pieces)
        pieces.clear()  # Frees the tiles, so that the reference is never held twice.
        return grid

    labels, contested, guesses = mosaic.join(maps).unbind(-1)
    return Reference(
        schedule,
        class_count,
        to_pixels(mosaic.join(pixels).movedim(-1, 0)),
        rearrange(mosaic.join(noisy_pieces), "h w (level c) -> level 1 c h w", level=len(schedule.sigmas)).contiguous(),
        labels,
        contested,
        guesses,
        {step: {name: joined(pieces) for name, pieces in grids.items()} for step, grids in kept_pieces.items()},
        join_moments(by_photo),
    )
