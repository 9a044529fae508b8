"""The adaptive threshold τ (Eq. 6-7), estimated from a sample of the attention map."""

from functools import lru_cache

import torch
from torch import Tensor

from ..settings import CONTRAST, AttentionFilter
from .rows import SoftmaxRows, contrast_range

SAMPLED_ROWS = 256
SAMPLED_COLUMNS = 128


@lru_cache(maxsize=8)
def _sample_positions(query_count: int, key_count: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Rows `[R]` spread evenly, and columns `[R, S]` at random: evenly strided ones alias with the image's grid."""
    rows = torch.linspace(0, query_count - 1, min(SAMPLED_ROWS, query_count)).round().long()
    columns = torch.randint(key_count, (len(rows), SAMPLED_COLUMNS), generator=torch.Generator().manual_seed(0))
    return rows.to(device), columns.to(device)


def attention_thresholds(queries: Tensor, keys: Tensor, settings: AttentionFilter) -> Tensor:
    """τ `[B]` of the sharpened maps, averaged over heads, of `queries` `[B, heads, N, D]` on `[heads, M, D]`."""
    heads, key_count, _ = keys.shape
    sampled_rows, columns = _sample_positions(queries.shape[2], key_count, queries.device)
    softmax_rows, (low, high) = SoftmaxRows(keys), contrast_range(key_count)

    def mean_map(frame: Tensor) -> Tensor:
        pieces = []
        for rows, weights in softmax_rows(frame):
            # A deviation is ruled by rare outliers, so it needs whole rows. A median does not.
            if settings.threshold == "median_mad":
                weights = weights.gather(2, columns[rows].expand(heads, -1, -1))
            pieces.append(weights.clamp_(low, high).sub_(low).mean(0).flatten())
        return torch.cat(pieces).mul_(CONTRAST)

    if settings.threshold == "median_mad_exact":  # One whole map at a time
        return torch.cat([_above_centre(mean_map(frame)[None], settings) for frame in queries])
    return _above_centre(torch.stack([mean_map(frame) for frame in queries[:, :, sampled_rows]]), settings)


def _above_centre(samples: Tensor, settings: AttentionFilter) -> Tensor:
    if settings.threshold == "mean_std":
        return samples.mean(1) + settings.spreads * samples.std(1, correction=0)
    medians = _medians(samples)
    return medians + settings.spreads * _medians((samples - medians[:, None]).abs_())


def _medians(samples: Tensor) -> Tensor:
    """Of each row. Along a dimension, CUDA gives a row one block of threads, which would leave the GPU idle for one."""
    return samples.median()[None] if len(samples) == 1 else samples.median(dim=1).values
