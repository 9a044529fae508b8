"""What restyling does wrong: casts, clipping and fringes."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..labels.classes import UNLABELLED
from ..tensors import unit_planes
from ..transfer.color.tones import sampled
from ..transfer.fidelity import REACH, Crossings

GREY = 0.15  # A pixel is grey if its channels differ by less than this share of the brightest, plus a few levels.
MIN_GREY_SHARE = 5e-4  # Of the frame. A class with less grey than this is not judged.
MIN_SCENE_SHARE = 0.02
FRINGE_WIDTH = 2  # Pixels on each side of a label's edge
OUTSHINES = 16 / 255


class Samples(NamedTuple):
    """N pixels spread evenly over a frame."""

    before: Tensor  # [3, N] in 0..1
    after: Tensor
    ids: Tensor  # [N]

    @classmethod
    def of(cls, frame: Tensor, restyled: Tensor, ids: Tensor) -> "Samples":
        """`frame` and `restyled` are `[3, H, W]`, as bytes or in 0..1, and `ids` is `[H, W]`."""
        before, after = (unit_planes(sampled(picture)).flatten(1) for picture in (frame, restyled))
        return cls(before, after, sampled(ids).flatten())


def grey_tints(samples: Samples) -> tuple[Tensor, Tensor, Tensor]:
    """The ids `[N]` that have grey pixels, their share `[N]` of the frame, and the tint `[N, 3]` that they gained."""
    dimmest, brightest = samples.before.amin(0), samples.before.amax(0)
    grey, gained = (brightest - dimmest).lt_(GREY * brightest + 3 / 255), samples.after - samples.before
    terms = torch.cat([grey[None], (gained - gained.mean(0)) * grey])
    totals = terms.new_zeros(4, UNLABELLED + 1).scatter_add_(1, samples.ids.long().expand(4, -1), terms)
    counts, sums = totals[0], totals[1:]
    (judged,) = (counts > MIN_GREY_SHARE * len(grey)).nonzero(as_tuple=True)
    return judged, counts[judged] / len(grey), (sums / counts).T[judged]


def cast(samples: Samples, sky: int | None) -> float:
    """The worst colour, from 0 to 1, that any class's grey took beyond the whole scene's.

    The scene's own counts half, since light has a colour. The sky may turn blue or orange, but not green or purple.
    """
    judged, shares, tints = grey_tints(samples)
    is_sky = judged == (-1 if sky is None else sky)
    red, green, blue = tints[is_sky].T
    others, shares = tints[~is_sky], shares[~is_sky]
    scene = shares @ others / shares.sum().clamp_min(MIN_SCENE_SHARE)
    dimmest, brightest = torch.cat([others - scene, scene[None] / 2]).aminmax(dim=1)
    return float(torch.cat([brightest - dimmest, (green - (red + blue) / 2).abs()]).max())


def clipped_share(samples: Samples) -> float:
    """The share of pixels that reached white in some channel, or black in all, and had not been near it."""
    before, after = samples.before.amax(0), samples.after.amax(0)
    burnt, crushed = (after > 254.4 / 255) & (before < 250 / 255), (after < 0.6 / 255) & (before > 10 / 255)
    return int((burnt | crushed).count_nonzero()) / len(before)


def fringes(crossings: Crossings, only: int | None = None) -> Tensor:
    """At points `[N]` along label edges, or `only` one class's: whether the edge newly outshines both its sides."""
    near = slice(REACH - FRINGE_WIDTH, REACH + FRINGE_WIDTH + 2)
    first, *_, last = crossings.ids[near]
    # A pole may well outshine the sky on both its sides.
    judged = (first != last) if only is None else (first == only) != (last == only)
    was, now = (_peak(side[:, near].mean(0)) for side in crossings[:2])
    return ((now > OUTSHINES) & (was < OUTSHINES / 8))[judged]


def _peak(profiles: Tensor) -> Tensor:
    """How far the inside of each of `[pixels, N]` rises above both its ends."""
    return profiles[1:-1].amax(0) - profiles[0].maximum(profiles[-1])
