"""Grouping photos by their light, so that day is never blended with night."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..tensors import as_unit

THUMBNAIL = (96, 160)
FAINT = 2 / 255  # A thumbnail that deviates less than this shows only noise, as behind a lens cap.
NIGHT = (0.08, 0.3)  # Typical and brightest pixels this dark mean night, and a darker night is the same look.
# The differences that make two photos two looks, for typical and then for the brightest pixels
LOOK_STEPS = torch.tensor([[0.95, 0.2, 0.12], [0.8, 0.17, 0.15]])


def thumbnail(picture: Tensor) -> Tensor:
    """`[3, H, W]`, as bytes or in 0..1, at THUMBNAIL's size in 0..1."""
    small = F.interpolate(picture[None].cpu(), THUMBNAIL, mode="bilinear", antialias=True)[0]
    return as_unit(small).float()


def is_featureless(small: Tensor) -> bool:
    """Whether a thumbnail is black, flat or not finite."""
    return not small.std((1, 2)).amax() >= FAINT


def light_of(small: Tensor) -> Tensor:
    """Figures `[6]` of a thumbnail that follow its light more than its subject, in LOOK_STEPS.

    They are the brightness and colour of the typical pixel, and of the brightest twelfth of the upper half.
    """
    upper = small[:, : THUMBNAIL[0] // 2].flatten(1)
    brightest = upper[:, upper[2].topk(upper.shape[1] // 12).indices]  # By blue, which favours sky over sunlit walls
    figures = torch.stack(list(map(_median_light, (small.flatten(1), brightest), NIGHT)))
    return (figures / LOOK_STEPS).flatten()


def group_looks(lights: Tensor) -> list[list[int]]:
    """The rows of `lights` `[N, 6]` in groups, the largest first: average linkage, until groups are a step apart."""
    groups = [[row] for row in range(len(lights))]
    distances = (lights[:, None] - lights).norm(dim=2).fill_diagonal_(torch.inf)
    while distances.min() < 1:
        kept, joined = sorted(divmod(int(distances.argmin()), len(groups)))
        weight = len(groups[joined]) / (len(groups[kept]) + len(groups[joined]))
        distances[kept] = distances[:, kept] = (1 - weight) * distances[kept] + weight * distances[joined]
        distances[joined] = distances[:, joined] = torch.inf
        groups[kept], groups[joined] = sorted(groups[kept] + groups[joined]), []
    return sorted(filter(None, groups), key=len, reverse=True)


def _median_light(pixels: Tensor, darkest: float) -> Tensor:
    """Of RGB `[3, N]`: the logarithm of brightness, blue against red, and green against both."""
    red, green, blue = pixels
    brightness = pixels.mean(0).clamp_min(darkest).log()
    return torch.stack([brightness, blue - red, green - (red + blue) / 2]).median(1).values
