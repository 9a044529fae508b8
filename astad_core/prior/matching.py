"""Class scores for a photo's patches. Features are `[N, F]`, class means `[K, F]` and scores `[N, K]`."""

import torch
from torch import Tensor

SHRINKAGE = 0.3
SOFTNESS = 0.4  # The temperature that turns scores, in typical margins, into class shares.
PEER_SHARPNESS = 10
PEER_WEIGHT = 2
PEER_ROUNDS = 3


def whitened_scores(features: Tensor, means: Tensor, covariance: Tensor) -> Tensor:
    """Linear discriminant analysis with equal class priors, the covariance shrunk toward a multiple of the identity."""
    spread = covariance.diagonal().mean().clamp_min(1e-6)  # Flat frames have none.
    weights = torch.linalg.solve(
        (1 - SHRINKAGE) * covariance + SHRINKAGE * spread * torch.eye(len(covariance)), means.T
    )
    return features @ weights - (means.T * weights).sum(0) / 2


def in_margins(scores: Tensor) -> Tensor:
    """Rescale so that the median patch's best class leads by 1. Raw leads depend on the bank's size and encoder."""
    top = scores.topk(min(2, scores.shape[1])).values
    return (scores - top[:, :1]) / (top[:, 0] - top[:, -1]).median().clamp_min(1e-3)


def agree_with_peers(scores: Tensor, features: Tensor) -> Tensor:
    """Let each patch lean toward the classes of the patches most like it: mean-field rounds of a dense CRF.

    The result is in typical margins.
    """
    peers = (PEER_SHARPNESS * features @ features.T).fill_diagonal_(-1e4).softmax(1)
    agreed = scores = in_margins(scores)
    for _ in range(PEER_ROUNDS):
        agreed = scores + PEER_WEIGHT * peers @ (agreed / SOFTNESS).softmax(1)
    return agreed
