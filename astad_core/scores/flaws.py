"""What restyling does wrong: casts, clipping and fringes. Pictures are `[3, H, W]`, as bytes or in 0..1."""

import torch
from torch import Tensor

from ..labels.classes import UNLABELLED
from ..transfer.color.tones import sampled
from ..transfer.fidelity import REACH, as_unit, crossings

GREY = 0.15  # A pixel is grey if its channels differ by less than this share of the brightest, plus a few levels.
MIN_GREY_SHARE = 5e-4  # Of the frame. A class with less grey than this is not judged.
MIN_SCENE_SHARE = 0.02
FRINGE_WIDTH = 2  # Pixels on each side of a label's edge
OUTSHINES = 16 / 255


def grey_tints(frame: Tensor, restyled: Tensor, ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The ids `[N]` that have grey pixels, their share `[N]` of the frame, and the tint `[N, 3]` that they gained."""
    before, after = (as_unit(sampled(picture)).flatten(1) for picture in (frame, restyled))
    dimmest, brightest = before.aminmax(dim=0)
    grey = brightest - dimmest < GREY * brightest + 3 / 255
    grey_ids, gained = sampled(ids).flatten()[grey].long(), (after - before)[:, grey]
    counts = grey_ids.bincount(minlength=UNLABELLED + 1)
    sums = gained.new_zeros(3, len(counts)).index_add_(1, grey_ids, gained - gained.mean(0))
    (judged,) = (counts > MIN_GREY_SHARE * len(grey)).nonzero(as_tuple=True)
    return judged, counts[judged] / len(grey), (sums / counts).T[judged]


def cast(frame: Tensor, restyled: Tensor, ids: Tensor, sky: int | None) -> float:
    """The worst colour, from 0 to 1, that any class's grey took beyond the whole scene's.

    The scene's own counts half, since light has a colour. The sky may turn blue or orange, but not green or purple.
    """
    judged, shares, tints = grey_tints(frame, restyled, ids)
    is_sky = judged == (-1 if sky is None else sky)
    red, green, blue = tints[is_sky].T
    others, shares = tints[~is_sky], shares[~is_sky]
    scene = shares @ others / shares.sum().clamp_min(MIN_SCENE_SHARE)
    dimmest, brightest = torch.cat([others - scene, scene[None] / 2]).aminmax(dim=1)
    return float(torch.cat([brightest - dimmest, (green - (red + blue) / 2).abs()]).max())


def clipped_share(frame: Tensor, restyled: Tensor) -> float:
    """The share of pixels that reached white in some channel, or black in all, and had not been near it."""
    before, after = (as_unit(sampled(picture)).amax(0) for picture in (frame, restyled))
    burnt, crushed = (after > 254.4 / 255) & (before < 250 / 255), (after < 0.6 / 255) & (before > 10 / 255)
    return float((burnt | crushed).float().mean())


def fringes(frame: Tensor, restyled: Tensor, ids: Tensor, only: int | None = None) -> Tensor:
    """At points `[N]` along label edges, or `only` one class's: whether the edge newly outshines both its sides."""
    found = []
    for before, after, labels in ((frame, restyled, ids), (frame.mT, restyled.mT, ids.T)):
        rows, columns = crossings(labels)
        columns = columns[:, REACH - FRINGE_WIDTH : REACH + FRINGE_WIDTH + 2]
        first, last = labels[rows, columns[:, [0, -1]]].T
        # A pole may well outshine the sky on both its sides.
        judged = (first != last) if only is None else (first == only) != (last == only)
        was, now = (_peak(as_unit(picture[:, rows, columns]).mean(0)) for picture in (before, after))
        found.append(((now > OUTSHINES) & (was < OUTSHINES / 8))[judged])
    return torch.cat(found)


def _peak(profiles: Tensor) -> Tensor:
    """How far the inside of each of `[N, W]` rises above both its ends."""
    return profiles[:, 1:-1].amax(1) - profiles[:, [0, -1]].amax(1)
