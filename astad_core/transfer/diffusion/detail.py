"""Carry an edit made at working size back to the full-size frame, with the frame's own detail and edges.

Around any point, a class's edit is mostly a gain and an offset. Those are fitted at working size and applied to the
full-size frame by its labels, so each changes exactly at a label's edge. What they leave unexplained is new
texture, which is scaled up and added away from the edges.
"""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from ...labels.maps import resize_labels
from ..moments import class_members
from ..sizing import resize

CELL = 16  # Working pixels per fitted gain and offset
EDGE_BAND = 7  # Working pixels beside a label edge whose latent pixel mixes two classes, and which AdaIN skips
EDGE_FADE = 9
EDGE_WEIGHT = 0.02  # Mixed pixels count this little, which is enough for a class that has no others.
FLAT_VARIANCE = 1e-3  # Below this, contrast says little about the gain, and brightness decides.
DARK = 0.02
MAX_GAIN = 2.0
MAX_EXTRA_CONTRAST = 1.6


def restore_detail(frame: Tensor, labels: Tensor, round_trip: Tensor, edited: Tensor) -> Tensor:
    """The edit at the size of `frame` `[3, H, W]`, whose `labels` are `[H, W]`.

    `edited` and `round_trip` `[3, h, w]` are the frame after the VAE, with and without the edit.
    """
    size, small_size = (frame.shape[1], frame.shape[2]), (edited.shape[1], edited.shape[2])
    present = labels.flatten().bincount() > 0
    planes = (present.cumsum(0) - 1).byte()[labels.int()]  # One plane of the fit for each id that occurs
    small_planes = resize_labels(planes[None], small_size)[0]
    interior = _interior(labels, small_size)
    fit = _local_fit(round_trip, edited, small_planes, int(present.sum()), interior + EDGE_WEIGHT)

    small_gain, small_offset = _look_up(fit, small_planes).chunk(2)
    texture = (edited - small_gain * round_trip - small_offset) * interior
    gain, offset = _look_up(fit, planes).chunk(2)
    return offset.addcmul_(gain, frame).add_(resize(texture[None], size)[0]).clamp_(0, 1)


def _interior(labels: Tensor, size: tuple[int, int]) -> Tensor:
    """`[1, h, w]`: 0 on and beside the edges of full-size `labels`, however thin the object, rising to 1 inside."""
    edges = F.pad(labels[1:] != labels[:-1], (0, 0, 1, 0)) | F.pad(labels[:, 1:] != labels[:, :-1], (1, 0))
    near = (resize(edges[None, None].float(), size) > 0.01).float()
    for window in ((2 * EDGE_BAND + 1, 1), (1, 2 * EDGE_BAND + 1)):
        near = F.max_pool2d(near, window, stride=1, padding=(window[0] // 2, window[1] // 2))
    return 1 - _blur(near, EDGE_FADE)[0]


def _blur(grids: Tensor, window: int) -> Tensor:
    for sides in ((window, 1), (1, window)):
        grids = F.avg_pool2d(grids, sides, stride=1, padding=(sides[0] // 2, sides[1] // 2), count_include_pad=False)
    return grids


def _local_fit(before: Tensor, after: Tensor, planes: Tensor, plane_count: int, weight: Tensor) -> Tensor:
    """Gains and offsets `[planes, 6, h / CELL, w / CELL]` that turn `before` into `after`, class by class."""
    terms = torch.cat([torch.ones_like(weight), before, after, before**2, after**2]) * weight
    cells = rearrange(terms, "term (h y) (w x) -> (h w) term (y x)", y=CELL, x=CELL)
    members = class_members(rearrange(planes, "(h y) (w x) -> (h w) y x", y=CELL, x=CELL), plane_count, terms.dtype)
    sums = rearrange(members @ cells.mT, "(h w) plane term -> plane term h w", h=len(planes) // CELL)
    sums = _blur(sums, 3)
    sums = sums + 1e-5 * sums.sum(0)  # Where the working size has lost a class, it follows its surroundings.

    mean_before, mean_after, square_before, square_after = (sums[:, 1:] / sums[:, :1]).chunk(4, dim=1)
    brightening = (mean_after.mean(1, keepdim=True) + DARK) / (mean_before.mean(1, keepdim=True) + DARK)
    variance_before = (square_before - mean_before**2).clamp_min(0) + FLAT_VARIANCE
    variance_after = (square_after - mean_after**2).clamp_min(0) + FLAT_VARIANCE * brightening**2
    # Detail may not grow much faster than brightness, or a dark result would sparkle.
    gain = (variance_after / variance_before).sqrt().minimum(MAX_EXTRA_CONTRAST * brightening).clamp_max(MAX_GAIN)
    return torch.cat([gain, mean_after - gain * mean_before], dim=1)


def _look_up(fit: Tensor, planes: Tensor) -> Tensor:
    """`fit` `[planes, C, rows, columns]` at each pixel of `planes` `[H, W]`: smooth in space, sharp across classes."""
    plane_count, channels, rows, columns = fit.shape
    height, width = planes.shape
    y = ((torch.arange(height, device=fit.device) + 0.5) * (rows / height)).clamp(0.5, rows - 0.5)
    x = (torch.arange(width, device=fit.device) + 0.5) * (2 / width) - 1
    # The planes lie one below the other.
    stacked_y = torch.add(y[:, None] * (2 / (plane_count * rows)) - 1, planes, alpha=2 / plane_count)
    points = torch.stack([x.clamp(1 / columns - 1, 1 - 1 / columns).expand(height, -1), stacked_y], dim=-1)
    stacked = fit.transpose(0, 1).reshape(1, channels, plane_count * rows, columns)
    return F.grid_sample(stacked, points[None].to(fit), align_corners=False)[0]
