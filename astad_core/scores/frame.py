"""The scores of one restyled frame."""

from torch import Tensor

from ..labels.classes import ClassSet
from ..transfer.fidelity import Crossings, fidelity_at, is_blank
from .flaws import Samples, cast, clipped_share, fringes

Scores = dict[str, float]  # By name, from 0 to 1. A manifest stores them, and a report shows whichever it finds.

MEANINGS = {
    "fidelity": "1 if the edges along label boundaries stayed put, 0 if they moved 4 pixels.",
    "greys": "1 if what was grey took only the scene's light, 0 if some class took a cast of 120 levels.",
    "range": "1 if no pixel clipped to white or black, 0 if a quarter did.",
    "outlines": "1 if no label edge gained a bright fringe, 0 if a quarter did.",
}
UNSEEN_CAST, WORST_CAST = 15 / 255, 120 / 255
WORST_SHARE = 0.25


def frame_scores(frame: Tensor, restyled: Tensor, ids: Tensor, classes: ClassSet) -> Scores:
    """`frame` and `restyled` are `[3, H, W]`, as bytes or in 0..1, and `ids` is `[H, W]`. A blank one scores 0."""
    if is_blank(frame) or is_blank(restyled):
        return dict.fromkeys(MEANINGS, 0.0)
    crossings, samples = Crossings.of(frame, restyled, ids), Samples.of(frame, restyled, ids)
    fringed = fringes(crossings)
    scores = {
        "fidelity": fidelity_at(crossings),
        "greys": (WORST_CAST - cast(samples, classes.sky)) / (WORST_CAST - UNSEEN_CAST),
        "range": 1 - clipped_share(samples) / WORST_SHARE,
        "outlines": 1 - int(fringed.sum()) / max(1, len(fringed)) / WORST_SHARE,
    }
    return {name: round(min(max(score, 0.0), 1.0), 4) for name, score in scores.items()}


def overall(scores: Scores) -> float:
    """One figure from 0, the worst, to 1, by which a report ranks frames."""
    return min(scores.values())
