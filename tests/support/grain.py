"""An edit that only smooths the road, and how much of the frame's grain a result still has."""

import torch
import torch.nn.functional as F
from torchvision.transforms.functional import gaussian_blur

EDGE_PIXELS = 3  # Left out of the measure, since an edge is not grain


def smoothed(frame, road):
    """`frame` `[3, H, W]`, blurred within the mask `road` `[H, W]`."""
    blurred = gaussian_blur(torch.cat([frame * road, road[None]]), 25, 4.0)
    return frame.where(~road, blurred[:3] / blurred[3:])


def grain_left(result, frame, road):
    """The deviation of the road's finest detail in `result`, as a share of that in `frame`."""
    inside = F.max_pool2d((~road)[None].float(), 2 * EDGE_PIXELS + 1, stride=1, padding=EDGE_PIXELS)[0] == 0
    after, before = ((image - gaussian_blur(image, 7, 1.0)).mean(0)[inside].std() for image in (result, frame))
    return (after / before).item()
