"""What the sampling loop needs from a diffusion model."""

from collections.abc import Callable, Hashable
from typing import NamedTuple, Protocol

from torch import Tensor


class Site(NamedTuple):
    """One evaluation of one self-attention layer."""

    layer: Hashable
    grid: tuple[int, int]  # (height, width) in tokens
    heads: int
    branch: Hashable = None  # Tells apart the evaluations that guidance adds. None is the prompt's own.


class Probe:
    """Watches or steers one pass. This one does neither."""

    def observe(self, site: Site, tokens: Tensor) -> None:
        """Receive the input `[B, N, C]` of a voting layer."""

    def attend(self, site: Site, queries: Tensor, keys: Tensor, values: Tensor, plain: Callable[[], Tensor]) -> Tensor:
        """Stand in for an injected layer's attention, which `plain()` computes. All are `[B, N, heads * D]`."""
        return plain()


class Denoiser(Protocol):
    def __call__(self, noisy: Tensor, sigma: float, probe: Probe) -> Tensor:
        """Predict the clean latents behind `noisy = clean + sigma * noise`, both `[B, C, h, w]`."""
