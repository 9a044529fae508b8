"""Style hallucination (SHADE Eq. 4-5). A style is the mean and deviation of each channel, joined as `[2C]`."""

import numpy as np
import torch
from torch import Tensor

VARIANCE_FLOOR = 1e-6  # A channel that a ReLU has switched off has no variance.


def dirichlet_weights(rows: int, basis_size: int, seed: int) -> Tensor:
    """Mixing weights `[rows, basis_size]` from Dirichlet(1 / basis_size): most of a row falls on a few styles."""
    # NumPy's sampler is exact at tiny concentrations, where the usual ratio of gamma draws underflows.
    weights = np.random.default_rng(seed % 2**64).dirichlet(np.full(basis_size, 1 / basis_size), rows)
    return torch.from_numpy(weights).float()
