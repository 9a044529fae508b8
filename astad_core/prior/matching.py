"""Class scores for a photo's patches. Features are `[..., N, F]`, class means `[K, F]` and scores `[..., N, K]`."""

import torch
from torch import Tensor

SHRINKAGE = 0.3
SOFTNESS = 0.4  # The temperature that turns scores, in typical margins, into class shares.
PEER_SHARPNESS = 6
PEER_WEIGHT = 2
PEER_ROUNDS = 3
LOWEST_SCORE = -2.0  # Lower ones would let a patch's neighbours erase a thin object when scores are enlarged.


def discriminant(means: Tensor, covariance: Tensor) -> tuple[Tensor, Tensor]:
    """Weights `[F, K]` and biases `[K]` of linear discriminant analysis with equal class priors.

    The covariance is shrunk toward a multiple of the identity.
    """
    spread = covariance.diagonal().mean().clamp_min(1e-6)  # Flat frames have none.
    shrunk = (1 - SHRINKAGE) * covariance + SHRINKAGE * spread * torch.eye(len(covariance))
    weights = torch.linalg.solve(shrunk, means.T)
    return weights, -(means.T * weights).sum(0) / 2


def in_margins(scores: Tensor) -> Tensor:
    """Rescale so that the median patch's best class leads by 1. Raw leads depend on the bank's size and encoder."""
    top = scores.topk(min(2, scores.shape[-1])).values
    leads = (top[..., :1] - top[..., -1:]).sort(-2).values  # ONNX has no median.
    median = leads.narrow(-2, (leads.shape[-2] - 1) // 2, 1)
    return (scores - top[..., :1]) / median.clamp_min(1e-3)


def agree_with_peers(scores: Tensor, features: Tensor) -> Tensor:
    """Let each patch lean toward the classes of the patches most like it: mean-field rounds of a dense CRF.

    The result is in typical margins.
    """
    likeness = PEER_SHARPNESS * features @ features.mT
    places = torch.arange(scores.shape[-2], device=scores.device)
    peers = likeness.masked_fill_(places[:, None] == places, -1e4).softmax(-1)
    agreed = scores = in_margins(scores)
    for _ in range(PEER_ROUNDS):
        agreed = scores + PEER_WEIGHT * (peers @ (agreed / SOFTNESS).softmax(-1))
    return agreed.clamp_min(LOWEST_SCORE)
