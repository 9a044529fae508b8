"""The adaptive threshold τ (Eq. 6-7), estimated from a sample of the attention map."""

from functools import lru_cache

import torch
from torch import Tensor

from ..settings import CONTRAST, AttentionFilter
from .rows import contrast_range, softmax_rows

SAMPLED_ROWS = 256
SAMPLED_COLUMNS = 128


@lru_cache(maxsize=8)
def _sample_positions(query_count: int, key_count: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Rows `[R]` spread evenly, and columns `[R, S]` at random: evenly strided ones alias with the image's grid."""
    rows = torch.linspace(0, query_count - 1, min(SAMPLED_ROWS, query_count)).round().long()
    columns = torch.randint(key_count, (len(rows), SAMPLED_COLUMNS), generator=torch.Generator().manual_seed(0))
    return rows.to(device), columns.to(device)


def attention_threshold(queries: Tensor, keys: Tensor, settings: AttentionFilter) -> Tensor:
    """τ (a scalar) for the mean over heads of the sharpened map of `queries` `[heads, N, D]` on `keys`."""
    heads, key_count, _ = keys.shape
    sampled_rows, columns = _sample_positions(queries.shape[1], key_count, queries.device)
    if settings.threshold != "median_mad_exact":
        queries = queries[:, sampled_rows]

    low, high = contrast_range(key_count)
    pieces = []
    for rows, weights in softmax_rows(queries, keys):
        # A deviation is ruled by rare outliers, so it needs whole rows. A median does not.
        if settings.threshold == "median_mad":
            weights = weights.gather(2, columns[rows].expand(heads, -1, -1))
        pieces.append(weights.clamp_(low, high).sub_(low).mean(0).flatten())
    sample = torch.cat(pieces) * CONTRAST

    if settings.threshold == "mean_std":
        return sample.mean() + settings.spreads * sample.std(correction=0)
    median = sample.median(dim=0).values
    return median + settings.spreads * (sample - median).abs().median(dim=0).values
