"""Making a change that differs by class, with no fringe where classes meet.

A pixel at a label's edge mixes two classes, and labels are often a pixel off. Changed as its own class alone, the part
that is really sky would take a tree's brightening, and trace the label's outline in white. So each such pixel is split
into its two classes, each part is changed as its class, and the parts are mixed again.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

Change = Callable[[Tensor, Tensor], Tensor]  # Pixels [N, 3] and their ids [N], to new pixels

MIN_REACH = 2  # How many pixels from a label's edge may be mixed
PIXELS_PER_REACH = 500  # Of the frame's short side
SAMPLE_STEP = 2  # In reaches, between the pixels from which a class's local colour is taken
CELL = 4  # Samples across a cell. A local colour is the mean over 3×3 cells.
MIXED_WEIGHT = 0.05  # Of a sample near an edge. A thin object has no others.
ALIKE = 0.01  # Colours whose squared distance is well below this cannot be told apart, so the label decides.
BAND_PIXELS = 1 << 15  # Few enough for a change's intermediate results to stay in the processor's cache


def change_by_class(frame: Tensor, ids: Tensor, change: Change, backdrop: int | None = None) -> Tensor:
    """Apply `change` to `frame` `[3, H, W]` under `ids` `[H, W]`.

    Where three classes meet, pixels are taken to be mixed with `backdrop`, the class whose change differs most.
    """
    pixels, flat_ids = frame.movedim(0, -1).reshape(-1, 3), ids.flatten()
    band = BAND_PIXELS if frame.is_cpu else BAND_PIXELS << 7
    result = torch.empty_like(pixels, memory_format=torch.contiguous_format)
    for part, part_ids, out in zip(pixels.split(band), flat_ids.split(band), result.split(band), strict=True):
        out.copy_(change(part, part_ids))

    reach = max(MIN_REACH, round(min(ids.shape) / PIXELS_PER_REACH))
    others = other_class(ids, reach, backdrop or 0)
    mixed = others != ids
    colors = _LocalColors(frame, ids, mixed, SAMPLE_STEP * reach)
    for places in mixed.flatten().nonzero()[:, 0].split(band):
        own, other, seen = flat_ids[places], others.flatten()[places], pixels.index_select(0, places)
        near, far = colors.at(places, own, other)
        step = (far - near).nan_to_num_()
        share = _dot((seen - near).nan_to_num_(), step).div_(_dot(step, step).add_(ALIKE)).clamp_(0, 1)
        own_part = torch.addcmul(seen, share, step, value=-1)
        result.index_copy_(0, places, change(own_part, own).lerp_(change(own_part + step, other), share))
    return result.view(*ids.shape, 3).movedim(-1, 0)


def other_class(ids: Tensor, reach: int, preferred: int) -> Tensor:
    """For each of `ids` `[H, W]`, another class within `reach` pixels, or its own if there is none."""
    ranks = ids - preferred  # Bytes wrap around, so the preferred class ranks lowest.
    lowest, highest = (_spread(ranks, reach, pick) for pick in (torch.minimum, torch.maximum))
    return lowest.add_((lowest == ranks) * (highest - lowest)).add_(preferred)


def _spread(grid: Tensor, reach: int, pick: Callable[..., Tensor]) -> Tensor:
    """The least or greatest value within `reach` of each cell of `[H, W]`. Pooling is far slower on bytes."""
    for dim in (0, 1):
        source, grid = grid, grid.clone()
        for shift in range(1, min(reach + 1, grid.shape[dim])):
            length = grid.shape[dim] - shift
            for start, source_start in ((0, shift), (shift, 0)):
                part = grid.narrow(dim, start, length)
                pick(part, source.narrow(dim, source_start, length), out=part)
    return grid


def _dot(first: Tensor, second: Tensor) -> Tensor:
    """Of rows `[N, 3]`, repeated in each column. A product is quicker than a sum and a broadcast over so few."""
    return (first * second) @ first.new_ones(3, 3)


class _LocalColors:
    """Each class's mean colour around each cell of a frame. It is NaN for a class too small to be sampled."""

    def __init__(self, frame: Tensor, ids: Tensor, mixed: Tensor, step: int) -> None:
        self.width, self.cell = ids.shape[1], CELL * step
        sampled = ids[::step, ::step].long()
        present = sampled.flatten().bincount(minlength=256) > 0
        self.slots = (present.cumsum(0) * present).int()  # Slot 0 stays empty.
        row, column = (torch.arange(side, device=ids.device) // CELL for side in sampled.shape)
        self.rows, self.columns = int(row[-1]) + 1, int(column[-1]) + 1
        shape = (self.rows, self.columns, int(present.sum()) + 1)
        self.slot_count = shape[2]
        bins = ((row[:, None] * self.columns + column) * self.slot_count + self.slots[sampled]).flatten()
        weights = torch.where(mixed[::step, ::step], MIXED_WEIGHT, 1.0).to(frame)
        sums = frame.new_zeros(4, shape[0] * shape[1] * shape[2])
        for total, plane in zip(sums, [*(frame[:, ::step, ::step] * weights), weights], strict=True):
            total.index_add_(0, bins, plane.flatten())
        sums = sums.view(4, *shape).permute(0, 3, 1, 2)
        sums = F.avg_pool2d(F.pad(sums, (1, 1, 1, 1)), 3, 1) + 1e-3 * sums.mean((2, 3), keepdim=True)
        self.means = (sums[:3] / sums[3]).permute(2, 3, 1, 0).reshape(-1, 3).contiguous()

    def at(self, places: Tensor, *ids: Tensor) -> list[Tensor]:
        """For each of `ids` `[N]`, the colours `[N, 3]` at `places` `[N]` in the flattened frame."""
        row = (places.double() / self.width).int() if places.is_cpu else (places // self.width).int()
        column = places.int() - row * self.width
        cells = ((row / self.cell).int() * self.columns + (column / self.cell).int()) * self.slot_count
        return [self.means.index_select(0, cells + self.slots.index_select(0, own.int())) for own in ids]
