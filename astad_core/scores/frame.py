"""The scores of one restyled frame."""

from torch import Tensor

from ..transfer.fidelity import fidelity

Scores = dict[str, float]  # By name. A manifest stores them, and a report shows whichever it finds.


def frame_scores(frame: Tensor, restyled: Tensor, ids: Tensor) -> Scores:
    """`frame` and `restyled` are `[3, H, W]`, as bytes or in 0..1, and `ids` is `[H, W]`."""
    return {"fidelity": round(fidelity(frame, restyled, ids), 4)}


def overall(scores: Scores) -> float:
    """One figure from 0, the worst, to 1, by which a report ranks frames."""
    return min(scores.values())
