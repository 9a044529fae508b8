"""Pick a few photos out of many: the typical ones of each look."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import AstadError
from ..frames.listing import spread
from ..images import read_image
from ..tensors import as_planes
from ..threads import on_every_core
from .looks import THUMBNAIL, group_looks, is_featureless, light_of, thumbnail

CHOSEN_PHOTOS = 8
MAX_PHOTOS = 64
MAX_CANDIDATES = 256  # Of more photos than this, an even spread is looked at.
RARE_LOOK = 1 / 15  # A look with less than this share of the photos is not sure of a place.
LAYOUT = (3, 4)  # Rows and columns of the cells in which a photo is compared with its look


def choose_photos(photos: Sequence[Path], count: int) -> list[Path]:
    """At most `count` of `photos`, in their order. Each look gets its share, and a black or flat photo is left out."""
    candidates = spread(photos, MAX_CANDIDATES)
    thumbnails = list(on_every_core(_thumbnail, candidates))
    blank = [path.name for path, small in zip(candidates, thumbnails, strict=True) if small is None]
    usable = [(path, small) for path, small in zip(candidates, thumbnails, strict=True) if small is not None]
    if blank and not usable:
        raise AstadError(f"{', '.join(blank[:3])}: a black or flat picture has no look to lend. Choose other photos.")
    if blank:
        logging.getLogger(__name__).warning("Left out of the photos, being black or flat: %s", ", ".join(blank))
    if len(usable) <= count:
        return [path for path, _ in usable]
    looks = group_looks(torch.stack([light_of(small) for _, small in usable]))
    layouts = torch.stack([_layout(small) for _, small in usable])
    queues = [_typical_first(look, layouts) for look in looks]
    return [usable[index][0] for index in sorted(_seated(queues, count))]


def _thumbnail(path: Path) -> Tensor | None:
    small = thumbnail(as_planes(read_image(path, at_least=THUMBNAIL[::-1])))
    return None if is_featureless(small) else small


def _layout(small: Tensor) -> Tensor:
    """Each cell's brightness and detail. A blocked lens is odd in the first, and a blurred shot in the second."""
    logs = (small.mean(0, keepdim=True) + 0.15).log()
    detail = (logs - F.avg_pool2d(logs, 3, 1, 1, count_include_pad=False)).abs()
    brightness, detail = F.adaptive_avg_pool2d(torch.cat([logs, detail]), LAYOUT)
    return torch.cat([brightness, (detail + 0.01).log()]).flatten()


def _typical_first(look: list[int], layouts: Tensor) -> list[int]:
    """By mean distance to the rest of the look. The distance to all photos settles it in a look of two."""
    distances = (layouts[look, None] - layouts).norm(dim=2)
    oddness = distances[:, look].mean(1) + 0.1 * distances.mean(1)
    return [look[row] for row in oddness.argsort(stable=True).tolist()]


def _seated(queues: list[list[int]], count: int) -> list[int]:
    """The first of each look that is not rare, then places in proportion to the looks' sizes (D'Hondt's method)."""
    common = RARE_LOOK * sum(map(len, queues))
    claims = [
        (place == 0 and len(queue) >= common, len(queue) / (place + 1), index)
        for queue in queues
        for place, index in enumerate(queue)
    ]
    return [index for *_, index in sorted(claims, key=lambda claim: claim[:2], reverse=True)[:count]]
