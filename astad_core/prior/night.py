"""A frame made to look like night. Simulators seldom render one, and a bank of daylight takes a black sky for trees."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..labels.classes import ClassSet

HIGHLIGHTS = 0.45  # What the brightest surfaces become
TOP_LIGHT = 0.15  # Headlights and street lamps light the bottom of the picture, and leave this share at the top.
SKY_LEVELS = (0.01, 0.08)
GRAIN = 0.004


def at_night(picture: Tensor, ids: Tensor, classes: ClassSet, seed: int) -> Tensor:
    """RGB `[3, H, W]` in 0..1, dim and harsh, with a dark sky if `ids` `[H, W]` have a class of that name."""
    random, picture = torch.Generator().manual_seed(seed), picture.cpu()
    sky = torch.zeros_like(ids, dtype=torch.bool) if classes.sky is None else ids == classes.sky
    brightest = picture.mean(0).masked_fill(sky, 0)[::8, ::8].quantile(0.98).clamp_min(0.1)
    lit = HIGHLIGHTS * (picture / brightest).clamp(0, 1.5) ** 2 * torch.linspace(TOP_LIGHT, 1, len(ids))[:, None]
    level = SKY_LEVELS[0] + (SKY_LEVELS[1] - SKY_LEVELS[0]) * torch.rand((), generator=random) ** 2
    soft_sky = F.avg_pool2d(sky[None].float(), 5, stride=1, padding=2, count_include_pad=False)
    return (lit.lerp(level, soft_sky) + GRAIN * torch.randn(picture.shape, generator=random)).clamp(0, 1)
