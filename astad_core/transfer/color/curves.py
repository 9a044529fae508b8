"""A tone curve for each class: the whole of the change that `color` makes."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..edges import Change
from .tones import TOE

STEPS = 255 * 4  # In a curve's table. Bytes fall exactly on its entries.


class Curves(NamedTuple):
    """Each frame has a row for each class, and a last one for unlabelled pixels. Any blend of curves is valid.

    A pixel is desaturated, raised to `contrast` and exposed. However great the exposure, the curve rolls off to `white`
    as a camera's does, so nothing clips and highlights take no cast.
    """

    saturation: Tensor  # [B, K + 1, 1]
    contrast: Tensor  # [B, K + 1, 1]
    exposure: Tensor  # [B, K + 1, 3]: the logarithm of the gain in the shadows
    black: Tensor  # [B, K + 1, 3]: what 0 becomes
    white: Tensor  # [B, K + 1, 1]: what 1 becomes

    @classmethod
    def through(
        cls, source: Tensor, target: Tensor, saturation: Tensor, contrast: Tensor, black: Tensor, white: Tensor
    ) -> "Curves":
        """The curves that take each colour of `source` `[B, K + 1, 3]` to that of `target`."""
        before = _luma(source.movedim(-1, 0))[..., None].lerp(source, saturation).clamp(0, 1)
        after = (target - black) / (white - black)
        return cls(saturation, contrast, after.logit(1e-3) - _contrasted(before, contrast).logit(1e-3), black, white)

    def change(self, frame: int) -> Change:
        """One frame's curves, as a table."""
        saturation, contrast, exposure, black, white = (part[frame, ..., None] for part in self)
        levels = _contrasted(torch.linspace(0, 1, STEPS + 1).to(contrast), contrast).clamp_(0, 1)
        exposed = exposure.exp() * levels
        table = torch.addcmul(black, white - black, exposed / (exposed + 1 - levels)).clamp_(0, 1).flatten()
        channel_starts = table.new_tensor([[0.5], [STEPS + 1.5], [2 * STEPS + 2.5]])  # The halves round to nearest.

        def look_up(pixels: Tensor, ids: Tensor) -> Tensor:
            rows = ids.clamp_max(len(white) - 1).int()
            greyed = torch.lerp(_luma(pixels), pixels, saturation.flatten().index_select(0, rows)).clamp_(0, 1)
            entries = torch.add(channel_starts, greyed, alpha=STEPS, out=greyed).int()
            return table.index_select(0, entries.add_(rows, alpha=3 * (STEPS + 1)).flatten()).view(3, -1)

        return look_up


def _luma(planes: Tensor) -> Tensor:
    """Of `[3, ...]`."""
    return planes[0].mul(0.299).add_(planes[1], alpha=0.587).add_(planes[2], alpha=0.114)


def _contrasted(levels: Tensor, contrast: Tensor) -> Tensor:
    """A power that keeps 0 and 1 in place, and has a finite slope at black."""
    return ((levels + TOE) ** contrast - TOE**contrast) / ((1 + TOE) ** contrast - TOE**contrast)
