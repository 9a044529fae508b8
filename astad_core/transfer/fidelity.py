"""A score of how true a restyled frame stays to its labels."""

import torch
from torch import Tensor

from ..images import is_flat
from ..tensors import to_pixels

REACH = 8  # Pixels searched on each side of a label edge
LOST = 4  # An edge that moved this far, or vanished, scores 0.
LINE_SPACING = 8
MAX_CROSSINGS = 2048
CLEAR_EDGE = 0.08  # The step in the original, summed over channels, that makes an edge worth tracking
VISIBLE = 2 / 255
BLANK_ROWS = 64


def fidelity(frame: Tensor, restyled: Tensor, labels: Tensor) -> float:
    """1 if the edges along label boundaries stayed put, 0 if they moved 4 pixels or either picture is blank.

    `frame` and `restyled` are `[3, H, W]`, as bytes or in 0..1, and `labels` is `[H, W]`.
    """
    if is_blank(frame) or is_blank(restyled):
        return 0.0
    shifts = torch.cat([_edge_shifts(frame, restyled, labels), _edge_shifts(frame.mT, restyled.mT, labels.T)])
    return 1 - shifts.mean().item() / LOST if len(shifts) else 1.0


def is_blank(image: Tensor) -> bool:
    """Whether `[3, H, W]`, as bytes or in 0..1, is of one colour or holds NaN."""
    if image.is_floating_point() and not image.sum().isfinite():
        return True
    return is_flat(to_pixels(as_unit(image[:, :: max(1, image.shape[1] // BLANK_ROWS)])))


def as_unit(values: Tensor) -> Tensor:
    """Bytes or floats, in 0..1."""
    return values if values.is_floating_point() else values / 255


def crossings(labels: Tensor) -> tuple[Tensor, Tensor]:
    """Short stretches of rows that cross a boundary of `labels` `[H, W]`: rows `[N, 1]` and columns `[N, 2·REACH + 2]`.

    The boundary lies between the middle two columns.
    """
    lines = labels[::LINE_SPACING]
    found = (lines[:, 1:] != lines[:, :-1]).nonzero()
    line, column = found[:: len(found) // MAX_CROSSINGS + 1].unbind(1)
    columns = torch.arange(-REACH, REACH + 2, device=labels.device) + column[:, None]
    return line[:, None] * LINE_SPACING, columns.clamp(0, labels.shape[1] - 1)


def _edge_shifts(frame: Tensor, restyled: Tensor, labels: Tensor) -> Tensor:
    """How many pixels, up to LOST, each clear edge moved along the rows that cross a label boundary."""
    rows, columns = crossings(labels)
    offsets = torch.arange(-REACH, REACH + 1, device=labels.device)
    before, after = (as_unit(image[:, rows, columns]).diff().abs().sum(0) for image in (frame, restyled))

    step, position = before.max(dim=1)
    tracked = (step > CLEAR_EDGE) & (offsets[position].abs() <= 2)
    # Near ties count, since a thin object has two edges and restyling may swap which is the stronger.
    strong = (after >= 0.8 * after.amax(1, keepdim=True)) & (after > VISIBLE)
    # Labels are often a pixel or two off. An edge that moves toward its label has lost nothing.
    was = offsets[position][:, None]
    distance = (offsets - offsets.clamp(was.clamp_max(0), was.clamp_min(0))).abs().masked_fill(~strong, LOST)
    return distance.amin(1).clamp_max(LOST)[tracked].float()
