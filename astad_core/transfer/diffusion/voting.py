"""Multi-layer semantic voting (Eq. 3-5)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ...labels.classes import UNLABELLED
from ...labels.maps import resize_labels
from ..moments import class_members


def layer_vote(content: Tensor, style: Tensor, members: Tensor, min_similarity: float) -> Tensor:
    """Eq. 3: the nearest content prototype `[B, M]` to each style token, or UNLABELLED to abstain.

    `content` is `[B, N, C]`, `style` `[M, C]` and `members` the content's one-hot labels `[B, K, N]`.
    """
    prototypes = F.normalize(members @ F.normalize(content.to(members), dim=-1), dim=-1)
    similarity = prototypes @ F.normalize(style.to(members), dim=-1).T
    best, nearest = similarity.masked_fill(members.sum(-1, keepdim=True) == 0, -torch.inf).max(dim=1)
    return nearest.masked_fill(best < min_similarity, UNLABELLED).to(torch.uint8)


def refine_prior(
    content_features: Sequence[Tensor],
    style_features: Sequence[Tensor],
    content_labels: Tensor,
    prior: Tensor,
    contested: Tensor,
    class_count: int,
    min_similarity: float,
) -> Tensor:
    """Eq. 4-5: the reference's labels `[B, h, w]`, one map per frame, overruled where every layer agrees.

    Features are grids, `[B, h', w', C]` per layer for the frames and `[h', w', C]` for the reference. `contested`
    `[h, w]` holds the prior's best guess where a vote may replace it, and UNLABELLED where none may.
    """
    first = content_features[0]
    labels = resize_labels(content_labels, (first.shape[1], first.shape[2]))
    members = class_members(labels, class_count, torch.promote_types(first.dtype, torch.float32))
    votes = torch.stack(
        [
            layer_vote(content.flatten(1, 2), style.flatten(0, 1), members, min_similarity)
            for content, style in zip(content_features, style_features, strict=True)
        ]
    )
    verdict = votes[0].masked_fill((votes != votes[0]).any(0), UNLABELLED)
    verdict = resize_labels(verdict.unflatten(1, style_features[0].shape[:2]), (prior.shape[0], prior.shape[1]))

    # A frame has no prototype for a class that it lacks, so its vote against that class means nothing.
    in_frame = F.pad(members.sum(-1) > 0, (0, UNLABELLED + 1 - class_count))
    return torch.where((verdict != UNLABELLED) & in_frame[:, contested.long()], verdict, prior)
