"""Join the decoded picture, which has the method's texture, to a full-size guide, which has the frame's sharp edges.

The guide is the frame in roughly the new light. What the decoded picture adds to it is split in two. One part is a
smooth gain for each class. The rest is texture, which is taken whole far from edges, without its coarse part nearer
them, and not at all on them.
"""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from ...labels.maps import resize_labels
from ..moments import class_members
from ..sizing import resize

# Lengths are in working pixels.
CELL = 16  # For each gain. A gain is a mean over 3×3 cells.
RIM = 12  # How far inside a class the latent pixels reach that Hybrid AdaIN skips, and that so keep another colour
RIM_STEP = 4  # The rim is found on a grid this much coarser.
GRAIN = 7  # Texture finer than this holds nothing of a rim's colour.
RIM_WEIGHT = 0.02  # In a gain. A thin object has no other pixels.
SMEAR = 0.1  # In a small object, a difference from the guide with this deviation counts half.
DARK = 0.02  # Added to both sides of a ratio, so that black has one
FLAT = 1e-5  # Detail with less energy than this is no evidence that it was kept.


def restore_detail(guide: Tensor, ids: Tensor, decoded: Tensor, restyled: Tensor, sky: int | None = None) -> Tensor:
    """`decoded` `[3, h, w]` at the size of `guide` `[3, H, W]`, whose labels are `ids` `[H, W]`.

    Only the ids that `restyled` `[256]` marks depart from the guide. The `sky` keeps the guide's colour even so.
    """
    size, small_size = (guide.shape[1], guide.shape[2]), (decoded.shape[1], decoded.shape[2])
    small, small_ids = resize(guide[None], small_size)[0].clamp(0, 1), resize_labels(ids[None], small_size)[0]
    edges = _shrunk(F.pad(ids[1:] != ids[:-1], (0, 0, 1, 0)) | F.pad(ids[:, 1:] != ids[:, :-1], (1, 0)), small_size)
    clear, inner = _away_from(edges), _beyond_rims(edges)
    # Pixels that mix with a class which keeps the guide's colour take no gain, which would draw a fringe there.
    guided = ~restyled[ids.int()] if sky is None else ~restyled[ids.int()] | (ids == sky)
    recolored = _away_from(_shrunk(guided, small_size))

    terms = torch.cat([small + DARK, decoded + DARK, inner])
    before, after, solid = _class_means(terms, small_ids, inner + RIM_WEIGHT).split(3)
    gain = after / before
    shift = (gain - 1) * (small + DARK)
    texture = decoded - small - shift
    texture = texture - (1 - inner) * _weighted_blur(texture, clear + 1e-3)
    # In an object that is all rim, a large difference is detail that the VAE has lost, not texture.
    energy = _blur(texture.square().mean(0, keepdim=True), GRAIN) * (1 - 4 * solid).clamp_min(0)
    weight = clear * restyled[small_ids.int()] / (1 + (energy / SMEAR**2) ** 2)

    around = _shift_around(small, gain, shift, clear, recolored)
    change = around.lerp(shift, weight) * recolored + weight * texture
    if sky is not None:
        headroom = (1 - small.amax(0)) / 2
        clouds = (texture / gain).mean(0).clamp(-headroom, headroom)  # Grey, and never burnt out
        weight = weight.where(small_ids != sky, weight * inner)
        change = change.where(small_ids != sky, weight * clouds)

    # What shrinking lost of the guide belongs only where the decoded picture still has the detail around it.
    dropped = weight * (1 - _detail_kept(small, small + change))
    change, smooth, dropped = (resize(part[None], size)[0] for part in (change, small, dropped))
    return guide.lerp(smooth, dropped.clamp_(0, 1)).add_(change).clamp_(0, 1)


def _shift_around(small: Tensor, gain: Tensor, shift: Tensor, clear: Tensor, recolored: Tensor) -> Tensor:
    """The change for pixels that take no texture. They follow their surroundings, so labels draw no outline.

    They take the gain or the offset, whichever is less: a black car's gain would burn out the road in its edge.
    """
    extra_gain, offset = _weighted_blur(torch.cat([gain - 1, shift]), (clear + 1e-3) * recolored + 1e-6).chunk(2)
    by_gain = extra_gain * (small + DARK)
    return by_gain.where(by_gain.abs() < offset.abs(), offset)


def _shrunk(mask: Tensor, size: tuple[int, int]) -> Tensor:
    """`[1, h, w]`: 1 wherever a tenth of a pixel or more is covered by `mask` `[H, W]`."""
    return (resize(mask[None, None].float(), size)[0] > 0.1).float()


def _away_from(mask: Tensor) -> Tensor:
    """0 on `mask` `[1, h, w]`, about a half beside it, and 1 elsewhere."""
    return (1 - 1.5 * _blur(mask, 3)).clamp_min(0) * (1 - mask)


def _beyond_rims(edges: Tensor) -> Tensor:
    """`[1, h, w]`: 0 near `edges` and the picture's border, rising to 1 around RIM pixels away."""
    near = F.pad(F.max_pool2d(edges, RIM_STEP)[:, 1:-1, 1:-1], (1, 1, 1, 1), value=1)
    reach = RIM // RIM_STEP - 1
    near = _blur(F.max_pool2d(near, 2 * reach + 1, stride=1, padding=reach), 3)
    return 1 - F.interpolate(near[None], scale_factor=RIM_STEP, mode="bilinear")[0]


def _blur(grids: Tensor, window: int) -> Tensor:
    for sides in ((window, 1), (1, window)):
        grids = F.avg_pool2d(grids, sides, stride=1, padding=(sides[0] // 2, sides[1] // 2), count_include_pad=False)
    return grids


def _weighted_blur(grids: Tensor, weight: Tensor) -> Tensor:
    return _blur(grids * weight, GRAIN) / _blur(weight, GRAIN)


def _detail_kept(before: Tensor, after: Tensor) -> Tensor:
    """`[1, h, w]`: how much of the finest detail of `before` `[3, h, w]` is in `after`, from 0 to 1."""
    brightness = torch.stack([before.mean(0), after.mean(0)])
    fine = brightness - _blur(brightness, 3)
    energy, shared = _blur(fine[:1] * fine, GRAIN).split(1)
    return (shared / (energy + FLAT)).clamp(0, 1)


def _class_means(grids: Tensor, ids: Tensor, weight: Tensor) -> Tensor:
    """Local weighted means of `grids` `[C, h, w]`, smooth within a class and sharp across classes."""
    present = ids.flatten().bincount() > 0
    planes = (present.cumsum(0) - 1).byte()[ids.int()]  # One plane for each id that occurs
    cells = rearrange(torch.cat([weight, grids * weight]), "c (h y) (w x) -> (h w) c (y x)", y=CELL, x=CELL)
    cell_planes = rearrange(planes, "(h y) (w x) -> (h w) y x", y=CELL, x=CELL)
    sums = class_members(cell_planes, int(present.sum()), cells.dtype) @ cells.mT
    sums = _look_up(_blur(rearrange(sums, "(h w) plane c -> plane c h w", h=len(ids) // CELL), 3), planes)
    return sums[1:] / sums[:1]


def _look_up(grids: Tensor, planes: Tensor) -> Tensor:
    """`grids` `[planes, C, rows, columns]`, interpolated at each pixel of `planes` `[h, w]` from that pixel's plane."""
    plane_count, channels, rows, columns = grids.shape
    height, width = planes.shape
    y = ((torch.arange(height, device=grids.device) + 0.5) * (rows / height)).clamp(0.5, rows - 0.5)
    x = (torch.arange(width, device=grids.device) + 0.5) * (2 / width) - 1
    # The planes lie one below the other.
    stacked_y = torch.add(y[:, None] * (2 / (plane_count * rows)) - 1, planes, alpha=2 / plane_count)
    points = torch.stack([x.clamp(1 / columns - 1, 1 - 1 / columns).expand(height, -1), stacked_y], dim=-1)
    stacked = grids.transpose(0, 1).reshape(1, channels, plane_count * rows, columns)
    return F.grid_sample(stacked, points[None].to(grids), align_corners=False)[0]
