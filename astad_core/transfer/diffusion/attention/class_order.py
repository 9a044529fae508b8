"""Tokens sorted by class, which makes the semantic mask (Eq. 9) block-diagonal."""

from functools import cached_property

import torch
from torch import Tensor

from ....labels.classes import UNLABELLED


class ClassOrder:
    """The order that sorts each frame's tokens by class. Unlabelled tokens come last."""

    def __init__(self, labels: Tensor) -> None:
        """`labels` is `[B, h, w]`."""
        self.labels, self.positions = labels.flatten(1).int().sort(dim=1, stable=True)  # Both [B, N], in class order
        ids = torch.arange(UNLABELLED + 1, dtype=torch.int32, device=labels.device).repeat(len(labels), 1)
        self.starts = torch.searchsorted(self.labels, ids)  # [B, 256]: class k is starts[k]:starts[k + 1]
        self._frames = torch.arange(len(labels), device=labels.device)[:, None]

    @cached_property
    def spans(self) -> list[dict[int, slice]]:
        """For each frame, where each of its classes lies. The first use waits for the device."""
        return [
            {k: slice(starts[k], starts[k + 1]) for k in range(UNLABELLED) if starts[k] < starts[k + 1]}
            for starts in self.starts.tolist()
        ]

    def sort(self, tokens: Tensor, heads: int) -> Tensor:
        """`[B or 1, N, heads * D]` in image order to `[B, heads, N, D]` in class order."""
        by_head = tokens.expand(len(self.positions), -1, -1).unflatten(2, (heads, -1))
        head_ids = torch.arange(heads, device=tokens.device)[:, None]
        return by_head[self._frames[:, None], self.positions[:, None], head_ids].contiguous()

    def unsort(self, tokens: Tensor) -> Tensor:
        """`[B, heads, N, D]` in class order to `[B, N, heads, D]` in image order."""
        ordered = tokens.transpose(1, 2)
        return ordered.new_empty(ordered.shape).index_put_((self._frames, self.positions), ordered)
