"""The noise levels of a run, and the noisy latents drawn at them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...errors import AstadError

STEPS = 20
START_TIMESTEP = 381
HYBRID_FROM = 0.25  # Fractions of the run
INJECT_FROM = 0.3
START_TOLERANCE = 2.0  # The factor by which a model's nearest noise level may miss the one that a run starts from


def stable_diffusion_sigmas() -> Tensor:
    """The noise level at each of Stable Diffusion's 1,000 timesteps. This is the scale of `start_timestep`."""
    signal = (1 - torch.linspace(0.00085**0.5, 0.012**0.5, 1000, dtype=torch.float64) ** 2).cumprod(0)
    return ((1 - signal) / signal).sqrt()


@dataclass(frozen=True)
class Schedule:
    sigmas: tuple[float, ...]  # One per step, never rising, then a final 0

    @classmethod
    def from_model(cls, model_sigmas: Tensor, steps: int = STEPS, start: int = START_TIMESTEP) -> "Schedule":
        """The model's nearest levels to Stable Diffusion's at evenly spaced timesteps from `start` to 1.

        So a run adds the same noise however the model numbers its levels. The defaults are the last 20 of a 50-step
        DDIM run.
        """
        scale = stable_diffusion_sigmas()
        if steps < 1 or not 1 <= start < len(scale):
            raise AstadError(f"`steps` must be 1 or more, and `start_timestep` from 1 to {len(scale) - 1}.")
        wanted, levels = scale[torch.linspace(start, 1, steps).round().long()], model_sigmas.cpu().double()
        misses, nearest = (levels.log() - wanted.log()[:, None]).abs().min(dim=1)
        if not misses[0] <= math.log(START_TOLERANCE):
            raise AstadError(
                f"`start_timestep` {start} is a noise level of {wanted[0]:.2f}, but this model's nearest is "
                f"{levels[nearest[0]]:.2f}. Choose another `start_timestep`, or another model."
            )
        return cls((*levels[nearest].tolist(), 0.0))

    @property
    def steps(self) -> int:
        return len(self.sigmas) - 1

    @property
    def first_hybrid(self) -> int:
        return round(HYBRID_FROM * self.steps)

    @property
    def first_injected(self) -> int:
        return round(INJECT_FROM * self.steps)

    def add_noise(self, latents: Tensor, seeds: Sequence[int]) -> Tensor:
        """Latents `[B, C, h, w]` at every level, `[steps + 1, B, C, h, w]`, each with noise of its own.

        A frame's noise comes from its own seed, on the CPU, so neither its batch nor the device changes it.
        """
        noise = torch.empty(len(seeds), len(self.sigmas), *latents.shape[1:])
        for own, seed in zip(noise, seeds, strict=True):
            own.normal_(generator=torch.Generator().manual_seed(seed))
        sigmas = latents.new_tensor(self.sigmas).view(-1, 1, 1, 1, 1)
        return torch.addcmul(latents, sigmas, noise.to(latents).transpose(0, 1)).contiguous()
