"""A ComfyUI model, its VAE and its conditioning as the core's `DiffusionModel`."""

import weakref
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import comfy.model_management as manager
import latent_preview
import torch
from comfy.model_patcher import ModelPatcher
from torch import Tensor

from ...astad_core.transfer.denoiser import Denoiser, DiffusionModel, Run
from ...astad_core.transfer.diffusion.attention.rows import ACCELERATOR_CHUNK_BYTES
from .conditioning import Guidance
from .denoiser import with_denoiser
from .models import VaeCodec
from .unet import family, find_layers, noise_levels, weights_fingerprint

T = TypeVar("T")

MAX_BATCH = 8  # Enough to fill the largest GPUs at half a megapixel
REFERENCE_SHARE = 0.3  # Of the machine's RAM


class ComfyModel(DiffusionModel):
    codec: VaeCodec
    memory_advice = (
        "Lower `megapixels` on ASTAD Reference, or start ComfyUI with --reserve-vram 2 to keep less of the model on "
        "the GPU."
    )

    def __init__(self, patcher: ModelPatcher, vae: Any, guidance: Guidance) -> None:
        self.layers, self.sigmas = find_layers(patcher), noise_levels(patcher)
        self.patcher, self.codec, self.device = patcher, VaeCodec(vae, patcher), patcher.load_device
        self.guidance = guidance
        self.reference_bytes = int(REFERENCE_SHARE * manager.get_total_memory(torch.device("cpu")))

    def run(self, run: Run, work: Callable[[Denoiser], T]) -> T:
        # A reference may be prepared while a later node runs, whose progress bar it must then move.
        self._preview = latent_preview.prepare_callback(self.patcher, len(run.sigmas) - 1)
        guidance = self.guidance.for_rows(run.rows, (8 * run.shape[2], 8 * run.shape[3])) if run.rows else self.guidance
        run = run._replace(freeu=run.freeu and family(self.patcher) == "SD15")
        return with_denoiser(work, self.patcher, self.layers, guidance, run)

    def frames_per_pass(self, megapixels: float) -> int:
        if manager.is_device_cpu(self.device):  # A CPU gains nothing from batches.
            return 1
        # Total memory, not free memory, so that a resumed dataset is batched and rounded as before.
        room = manager.get_total_memory(self.device) - self.patcher.model_size() - 4 * ACCELERATOR_CHUNK_BYTES
        per_frame = self.patcher.memory_required([4, 4, round(128 * megapixels), 128])
        return max(1, min(MAX_BATCH, int(room // per_frame)))

    def guides_alike(self, row: int, other: int) -> bool:
        return self.guidance.alike(row, other)

    def is_out_of_memory(self, error: RuntimeError) -> bool:
        if ran_out := manager.is_oom(error) or super().is_out_of_memory(error):
            manager.soft_empty_cache()
        return ran_out

    def pin(self, tensors: Sequence[Tensor], owner: object) -> None:
        """Through ComfyUI, which counts pinned memory and obeys --disable-pinned-memory."""
        for tensor in tensors:
            if manager.pin_memory(tensor):
                weakref.finalize(owner, manager.unpin_memory, tensor).atexit = False

    def show_progress(self, done: int, total: int, denoised: Tensor) -> None:
        self._preview(done - 1, denoised, denoised, total)

    def has_weights_of(self, other: "ComfyModel") -> bool:
        """Clones of one patcher are known without reading any weights."""
        ours, theirs = self.patcher, other.patcher
        clones = ours.model is theirs.model and ours.patches_uuid == theirs.patches_uuid
        return torch.equal(self.sigmas, other.sigmas) and (clones or self._fingerprint == other._fingerprint)

    @cached_property
    def _fingerprint(self) -> str:
        return weights_fingerprint(self.patcher)
