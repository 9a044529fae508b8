"""A photo's label map, from a prototype bank."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import AstadError
from ..labels.classes import UNLABELLED
from ..labels.maps import resize_labels
from ..tensors import as_unit
from .bank import PrototypeBank
from .edges import best_class, bilinear_maps, guided_maps
from .encoder import Encoder, last_layer, patch_grid
from .matching import agree_with_peers

PRIOR_VERSION = 2  # Raise it when the same bank and photo would get other labels, so that no job resumes across that.
MATCHINGS = ("whitened", "cosine")
WORKING_PIXELS = 1 << 21  # Larger photos are labelled at this size: a patch is then over 30 pixels wide already.
CERTAIN_LEAD = 1.0  # Over the runner-up, in typical margins.
SETTLED_LEAD = 2.0


@dataclass(frozen=True, eq=False)
class PriorMap:
    """CPU tensors `[H, W]` at the photo's size."""

    best: Tensor  # uint8: the best class everywhere
    labels: Tensor  # uint8: the same, but UNLABELLED where uncertain and on the camera car's bonnet
    settled: Tensor  # bool: where voting may not overrule `labels`


@torch.no_grad()
def infer_prior(encoder: Encoder, bank: PrototypeBank, photo: Tensor, matching: str = "whitened") -> PriorMap:
    """Label an RGB photo `[3, H, W]`, as bytes or in 0..1. The result depends on no other photo."""
    if matching not in MATCHINGS:
        raise AstadError(f"{matching!r} is not a way of matching. Choose one of: {', '.join(MATCHINGS)}.")
    if encoder.name != bank.encoder_name:
        raise AstadError(f"The bank was built with {bank.encoder_name}, not {encoder.name}. Use that encoder.")
    return match_features(bank, encoder(photo).cpu(), photo, matching)


def match_features(bank: PrototypeBank, features: Tensor, photo: Tensor, matching: str = "whitened") -> PriorMap:
    """`infer_prior` for a caller that has the photo's `features` `[rows, columns, 2 * D]` already."""
    if features.shape[-1] != bank.means.shape[-1]:
        raise AstadError(f"The bank's features do not fit {bank.encoder_name}. Build the bank again.")
    size = (photo.shape[1], photo.shape[2])
    working = size if size[0] * size[1] <= WORKING_PIXELS else patch_grid(*size, WORKING_PIXELS)
    maps = _whitened(bank, features, photo, working) if matching == "whitened" else _cosine(bank, features, working)
    return PriorMap(*(resize_labels(part[None], size)[0] for part in (maps.best, maps.labels, maps.settled)))


def _cosine(bank: PrototypeBank, features: Tensor, size: tuple[int, int]) -> PriorMap:
    """Eq. 2, with the similarities upsampled before the argmax."""
    known = bank.prototypes.any(1).nonzero()[:, 0]
    scores = (last_layer(features) @ bank.prototypes[known].T).movedim(-1, 0)
    best = best_class(known, bilinear_maps(scores, size))[0]
    return PriorMap(best, best, torch.zeros_like(best, dtype=torch.bool))


def _whitened(bank: PrototypeBank, features: Tensor, photo: Tensor, size: tuple[int, int]) -> PriorMap:
    known = bank.counts.nonzero()[:, 0]
    patches, (weights, biases) = features.flatten(0, 1), bank.discriminant
    scores = agree_with_peers((patches @ weights + biases)[:, known], last_layer(patches))
    maps = bilinear_maps(guided_maps(scores.T.unflatten(1, features.shape[:2]), as_unit(photo).float().cpu()), size)
    best, first, second = best_class(known[known < len(bank.classes)], maps)
    bonnet = next(maps, torch.tensor(-torch.inf))  # The last row, where the frames showed one.
    lead = first - second.maximum(bonnet)
    settled = (lead > SETTLED_LEAD) | (bonnet > first)
    return PriorMap(best, best.masked_fill(lead < CERTAIN_LEAD, UNLABELLED), settled)
