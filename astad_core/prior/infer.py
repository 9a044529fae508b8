"""A photo's label map, from a prototype bank."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import AstadError
from ..labels.classes import UNLABELLED
from ..labels.maps import resize_labels
from .bank import PrototypeBank
from .encoder import Encoder, patch_grid

MATCHINGS = ("whitened", "cosine")


@dataclass(frozen=True, eq=False)
class PriorMap:
    """CPU tensors `[H, W]` at the photo's size."""

    best: Tensor  # uint8: the best class everywhere
    labels: Tensor  # uint8: the same, but UNLABELLED where uncertain
    settled: Tensor  # bool: where voting may not overrule


@torch.no_grad()
def infer_prior(encoder: Encoder, bank: PrototypeBank, photo: Tensor, matching: str = "whitened") -> PriorMap:
    """Label an RGB photo `[3, H, W]` in 0..1."""
    if matching not in MATCHINGS:
        raise AstadError(f"{matching!r} is not a way of matching. Choose one of: {', '.join(MATCHINGS)}.")
    if encoder.name != bank.encoder_name:
        raise AstadError(f"The bank was built with {bank.encoder_name}, not {encoder.name}. Use that encoder.")
    features = encoder(photo).cpu()
    known = bank.counts.nonzero()[:, 0]
    means = bank.means[known].double()
    if matching == "cosine":
        scores = features @ F.normalize(means, dim=1).T.float()
    else:
        covariance = bank.covariance.double()
        covariance = 0.7 * covariance + (0.3 * covariance.diagonal().mean() + 1e-9) * torch.eye(len(covariance))
        weights = torch.linalg.solve(covariance, means.T)
        scores = features @ weights.float() + (bank.counts[known].log() - (means.T * weights).sum(0) / 2).float()
    size = (photo.shape[1], photo.shape[2])
    working = patch_grid(*size, min(size[0] * size[1], 1 << 19))
    sure, index = F.interpolate(scores.permute(2, 0, 1)[None], working, mode="bilinear").softmax(1).max(1)
    best = resize_labels(known[index].byte(), size)[0]
    if matching == "cosine":
        return PriorMap(best, best, torch.zeros(size, dtype=torch.bool))
    labels = best.masked_fill(resize_labels(sure < 0.6, size)[0], UNLABELLED)
    return PriorMap(best, labels, resize_labels(sure > 0.9, size)[0])
