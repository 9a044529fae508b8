"""What the full method needs from a diffusion model, and the adapter that hides a library's conventions from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")


class Site(NamedTuple):
    """One evaluation of one self-attention layer."""

    layer: Hashable
    grid: tuple[int, int]  # (height, width) in tokens
    heads: int
    branch: Hashable = None  # Tells apart the evaluations that guidance adds. None is the prompt's own.
    upcast: bool = False  # Whether the library computes this layer's scores in float32, because they may overflow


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


class Codec(Protocol):
    """A VAE whose latents are scaled as the denoiser expects."""

    def encode(self, images: Tensor) -> Tensor:
        """`[B, 3, H, W]` in 0..1 to `[B, C, H / 8, W / 8]`."""

    def decode(self, latents: Tensor) -> Tensor:
        """The reverse."""


class Run(NamedTuple):
    """What a denoiser is about to be used for."""

    shape: torch.Size  # Of the latents
    sigmas: tuple[float, ...]
    freeu: bool  # Whether to apply `diffusion.freeu`, if the U-Net is SD1.5's
    rows: Sequence[int] = ()  # The latents' places among the frames being restyled. Photos have none.


class DiffusionModel(ABC):
    """A diffusion library's model. A subclass gives the three attributes and `run`; the rest have defaults."""

    codec: Codec
    sigmas: Tensor  # [levels]: every noise level that the model takes, in any order
    device: torch.device

    reference_bytes = 4 << 30  # The RAM that prepared photos may fill. One set of photos is kept whatever its size.
    memory_advice = "Lower `megapixels`."

    @abstractmethod
    def run(self, run: Run, work: Callable[[Denoiser], T]) -> T:
        """Load and patch the model for `run`, and call `work` with it."""

    def frames_per_pass(self, megapixels: float) -> int:
        """How many frames to try together. The number is halved whenever memory runs out."""
        return 1

    def guides_alike(self, row: int, other: int) -> bool:
        """Whether two of the frames being restyled have the same prompt and control images."""
        return True

    def is_out_of_memory(self, error: RuntimeError) -> bool:
        # Only CUDA has an exception class for it.
        return "out of memory" in str(error) or "can't allocate memory" in str(error)

    def pin(self, tensors: Sequence[Tensor], owner: object) -> None:
        """Make CPU `tensors` quick to copy to the device, for as long as `owner` lives."""
        return

    def show_progress(self, done: int, total: int, denoised: Tensor) -> None:
        """Receive the latest prediction `[B, C, h, w]` after each step. Raise to cancel."""
        return


@dataclass
class PlainModel(DiffusionModel):
    """A model that is loaded already and needs no more than its three parts."""

    denoiser: Denoiser
    codec: Codec
    sigmas: Tensor
    device: torch.device = torch.device("cpu")  # noqa: RUF009

    def run(self, run: Run, work: Callable[[Denoiser], T]) -> T:
        return work(self.denoiser)
