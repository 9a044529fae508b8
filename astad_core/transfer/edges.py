"""Making a change that differs by class, with no fringe where classes meet.

A pixel at a label's edge mixes two classes, and labels are often a pixel off. Changed as its own class alone, the part
that is really sky would take a tree's brightening, and trace the label's outline in white. So each such pixel is split
into its two classes, each part is changed as its class, and the parts are mixed again.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ..tensors import BAND_PIXELS, as_bytes, as_unit, gathered, unit_planes

Change = Callable[[Tensor, Tensor], Tensor]  # Pixels [3, N] and their ids [N], to new pixels in 0..1

MIN_REACH = 2  # How many pixels from a label's edge may be mixed
PIXELS_PER_REACH = 500  # Of the frame's short side
SAMPLE_STEP = 3  # In reaches, between the pixels from which a class's local colour is taken
CELL = 3  # Samples across a cell. A local colour is the mean over 3×3 cells.
MIXED_WEIGHT = 0.05  # Of a sample near an edge. A thin object has no others.
ALIKE = 0.005  # Colours whose squared distance is well below this cannot be told apart, so the label decides.
OFF_THE_LINE = 0.05  # A colour at this squared distance from any mix of the two is as likely its own.


def change_by_class(frame: Tensor, ids: Tensor, change: Change, out: Tensor, backdrop: int | None = None) -> Tensor:
    """Fill `out` with `frame` after `change`, under `ids` `[H, W]`. Both are `[3, H, W]`, as bytes or in 0..1.

    Where three classes meet, pixels are taken to be mixed with `backdrop`, the class whose change differs most.
    """
    planes, flat_ids, result = frame.flatten(1), ids.flatten(), out.view(3, -1)
    band = BAND_PIXELS if frame.is_cpu else BAND_PIXELS << 5
    stored = (lambda values: values) if out.is_floating_point() else as_bytes
    for part, part_ids, target in zip(planes.split(band, 1), flat_ids.split(band), result.split(band, 1), strict=True):
        for plane, values in zip(target, stored(change(unit_planes(part), part_ids)), strict=True):
            plane.copy_(values)  # All three at once take twice as long.

    reach = max(MIN_REACH, round(min(ids.shape) / PIXELS_PER_REACH))
    others = other_class(ids, reach, backdrop or 0)
    mixed = others ^ ids
    colors = _LocalColors(frame, ids, mixed, SAMPLE_STEP * reach, backdrop)
    for places in mixed.flatten().nonzero()[:, 0].split(band):
        own, other = flat_ids.index_select(0, places), others.flatten().index_select(0, places)
        seen, (near, far) = as_unit(gathered(planes, places)), colors.at(places, own, other)
        step = far.sub_(near).nan_to_num_()
        share = _mixed_share(seen - near, step)
        own_part = seen.addcmul_(share, step, value=-1)
        remixed = change(own_part, own).lerp_(change(step.add_(own_part), other), share)
        for plane, values in zip(result, stored(remixed), strict=True):
            plane.scatter_(0, places, values)
    return out


def other_class(ids: Tensor, reach: int, preferred: int) -> Tensor:
    """For each of `ids` `[H, W]`, another class within `reach` pixels, or its own if there is none."""
    ranks = ids - preferred  # Bytes wrap around, so the preferred class ranks lowest.
    lowest, highest = (_spread(ranks, reach, pick) for pick in (torch.minimum, torch.maximum))
    is_lowest = 1 - (ranks - lowest).clamp_max_(1)  # Comparing bytes is several times slower.
    return lowest.add_(highest.sub_(lowest).mul_(is_lowest)).add_(preferred)


def _spread(grid: Tensor, reach: int, pick: Callable[..., Tensor], dims: tuple[int, int] = (0, 1)) -> Tensor:
    """The least, greatest or sum of the values within `reach` of each cell. Pooling is far slower."""
    for dim in dims:
        source, grid = grid, grid.clone()
        for shift in range(1, min(reach + 1, grid.shape[dim])):
            length = grid.shape[dim] - shift
            for start, source_start in ((0, shift), (shift, 0)):
                part = grid.narrow(dim, start, length)
                pick(part, source.narrow(dim, source_start, length), out=part)
    return grid


def _mixed_share(offset: Tensor, step: Tensor) -> Tensor:
    """How far `[N]` each `offset` `[3, N]` goes along its `step`. One far off that line, such as a lamp, is no mix."""
    along, length = (offset * step).sum(0), step.square().sum(0).add_(ALIKE)
    share = along / length
    aside = offset.square_().sum(0).sub_(along.mul_(share)).div_(OFF_THE_LINE)
    return share.clamp_(0, 1).div_(aside.square_().square_().add_(1)).nan_to_num_()


class _LocalColors:
    """Each class's colour around each cell of a frame. It is NaN for a class too small to be sampled.

    Dark samples count for more, except in the backdrop: mistaking a surface for it dims an edge, but the reverse
    lights one up.
    """

    def __init__(self, frame: Tensor, ids: Tensor, mixed: Tensor, step: int, backdrop: int | None) -> None:
        pixels, ids = unit_planes(frame[:, ::step, ::step]), ids[::step, ::step].int()
        weights = torch.where(ids == (-1 if backdrop is None else backdrop), 1, (pixels.sum(0) + 0.1) ** -2)
        weights *= torch.where(mixed[::step, ::step] == 0, 1, MIXED_WEIGHT)
        row, column = (torch.arange(side, dtype=torch.int32, device=ids.device) // CELL for side in ids.shape)
        grid = (int(row[-1]) + 1, int(column[-1]) + 1)
        present = ids.flatten().bincount(minlength=256) > 0
        self.starts = (present.cumsum(0) * present * grid[0] * grid[1]).int()  # The first grid stays empty.
        self.width, self.cell, self.columns = frame.shape[2], CELL * step, grid[1]
        bins = self.starts.index_select(0, ids.flatten()) + (row[:, None] * grid[1] + column).flatten()
        sums = pixels.new_zeros(4, int(present.sum()) + 1, *grid)
        for total, plane in zip(sums, [*(pixels * weights), weights], strict=True):
            if total.is_cpu:
                total.view(-1).scatter_add_(0, bins.long(), plane.flatten())
            else:  # On a GPU that adds in any order, and a resumed batch would differ.
                total.view(-1).index_put_((bins.long(),), plane.flatten(), accumulate=True)
        sums = _spread(sums, 1, torch.add, dims=(2, 3)).add_(sums.mean((2, 3), keepdim=True), alpha=0.01)
        self.colors = (sums[:3] / sums[3]).flatten(1)

    def at(self, places: Tensor, *ids: Tensor) -> list[Tensor]:
        """For each of `ids` `[N]`, the colours `[3, N]` at `places` `[N]` in the flattened frame."""
        row = places.int() // self.width
        column = places.int() - row * self.width
        cells = (row / self.cell).int() * self.columns + (column / self.cell).int()
        return [gathered(self.colors, cells + self.starts.index_select(0, own.int())) for own in ids]
