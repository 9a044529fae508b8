"""A score of how true a restyled frame stays to its labels."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..images import is_flat
from ..tensors import as_unit, gathered, is_finite, to_pixels

REACH = 8  # Pixels searched on each side of a label edge
LOST = 4  # An edge that moved this far, or vanished, scores 0.
LINE_SPACING = 8
MAX_CROSSINGS = 2048  # Along rows, and as many along columns
CLEAR_EDGE = 0.08  # The step in the original, summed over channels, that makes an edge worth tracking
VISIBLE = 2 / 255
BLANK_ROWS = 64


class Crossings(NamedTuple):
    """N short stretches of rows and columns, each of 2·REACH + 2 pixels with a label boundary in its middle."""

    before: Tensor  # [3, pixels, N] in 0..1
    after: Tensor
    ids: Tensor  # [pixels, N]

    @classmethod
    def of(cls, frame: Tensor, restyled: Tensor, labels: Tensor) -> "Crossings":
        """`frame` and `restyled` are `[3, H, W]`, as bytes or in 0..1, and `labels` is `[H, W]`."""
        (rows, across), (columns, down) = _stretches(labels), _stretches(labels.T)
        places = torch.cat([rows * labels.shape[1] + across, down * labels.shape[1] + columns], dim=1)
        before, after, ids = (
            gathered(picture.flatten(1), places.flatten()).unflatten(1, places.shape)
            for picture in (frame, restyled, labels[None])
        )
        return cls(as_unit(before), as_unit(after), ids[0])


def fidelity(frame: Tensor, restyled: Tensor, labels: Tensor) -> float:
    """1 if the edges along label boundaries stayed put, 0 if they moved 4 pixels or either picture is blank.

    `frame` and `restyled` are `[3, H, W]`, as bytes or in 0..1, and `labels` is `[H, W]`.
    """
    return 0.0 if is_blank(frame) or is_blank(restyled) else fidelity_at(Crossings.of(frame, restyled, labels))


def fidelity_at(crossings: Crossings) -> float:
    """From how many pixels, up to LOST, each clear edge moved."""
    before, after = (side.diff(dim=1).abs_().sum(0) for side in crossings[:2])
    offsets = torch.arange(-REACH, REACH + 1).to(before)[:, None]
    step, position = before.max(dim=0)
    was = (position - REACH).to(before)
    tracked = (step > CLEAR_EDGE) & (was.abs() <= 2)
    # Near ties count, since a thin object has two edges and restyling may swap which is the stronger.
    weak = (after < 0.8 * after.amax(0)) | (after <= VISIBLE)
    # Labels are often a pixel or two off. An edge that moves toward its label has lost nothing.
    distance = (offsets - offsets.clamp(was.clamp_max(0), was.clamp_min(0))).abs_().add_(weak, alpha=LOST)
    shifts = distance.amin(0).clamp_max_(LOST)[tracked]
    return 1 - shifts.mean().item() / LOST if len(shifts) else 1.0


def is_blank(image: Tensor) -> bool:
    """Whether `[3, H, W]`, as bytes or in 0..1, is of one colour or holds NaN."""
    if not is_finite(image):
        return True
    rows = image[:, :: max(1, image.shape[1] // BLANK_ROWS)]
    return is_flat(to_pixels(rows[:, len(rows[0]) // 2, None])) and is_flat(to_pixels(rows))  # One row clears most.


def _stretches(labels: Tensor) -> tuple[Tensor, Tensor]:
    """Where some rows cross a boundary of `labels` `[H, W]`: each row `[N]`, and its columns `[2·REACH + 2, N]`."""
    lines = labels[::LINE_SPACING].contiguous()
    found = (lines[:, 1:] ^ lines[:, :-1]).nonzero()
    line, column = found[:: len(found) // MAX_CROSSINGS + 1].int().unbind(1)
    columns = torch.arange(-REACH, REACH + 2, dtype=torch.int32, device=labels.device)[:, None] + column
    return line * LINE_SPACING, columns.clamp_(0, labels.shape[1] - 1)
