"""The noise levels of a run, and the noisy latents drawn at them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

STEPS = 20
START_TIMESTEP = 381
HYBRID_FROM = 0.25  # Fractions of the run
INJECT_FROM = 0.3


@dataclass(frozen=True)
class Schedule:
    sigmas: tuple[float, ...]  # One per step, falling, then a final 0

    @classmethod
    def from_model(cls, sigma_by_timestep: Tensor, steps: int = STEPS, start: int = START_TIMESTEP) -> "Schedule":
        """Evenly spaced timesteps from `start` to 1. The defaults are the last 20 of a 50-step DDIM run."""
        timesteps = torch.linspace(start, 1, steps).round().long()
        return cls((*sigma_by_timestep.cpu()[timesteps].tolist(), 0.0))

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
        shape = (len(self.sigmas), *latents.shape[1:])
        noise = torch.stack([torch.randn(shape, generator=torch.Generator().manual_seed(s)) for s in seeds], dim=1)
        return latents + latents.new_tensor(self.sigmas).view(-1, 1, 1, 1, 1) * noise.to(latents)
