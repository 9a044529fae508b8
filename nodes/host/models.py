"""The VAE and DINOv2 under ComfyUI's memory management."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import comfy.model_management
import comfy.utils
from comfy.model_patcher import ModelPatcher
from torch import Tensor

from ...astad_core.errors import AstadError
from ...astad_core.prior.encoder import Encoder, load_encoder

T = TypeVar("T")

ENCODER_WORKING_BYTES = 512 << 20


@dataclass(frozen=True)
class VaeCodec:
    """The core's `Codec`."""

    vae: Any
    model: ModelPatcher

    def __post_init__(self) -> None:
        self.vae.throw_exception_if_invalid()
        if (self.vae.latent_channels, self.vae.spacial_compression_encode()) != (4, 8):
            raise AstadError("This VAE belongs to another model family. Connect the checkpoint's own.")

    def encode(self, images: Tensor) -> Tensor:
        return self.model.get_model_object("latent_format").process_in(self.vae.encode(images.movedim(1, -1)).float())

    def unscaled(self, latents: Tensor) -> Tensor:
        """As ComfyUI's LATENT holds them."""
        return self.model.get_model_object("latent_format").process_out(latents)

    def decode(self, latents: Tensor) -> Tensor:
        return self.vae.decode(self.unscaled(latents)).movedim(-1, 1)


class ManagedEncoder:
    """DINOv2 on ComfyUI's device for as long as this object lives."""

    def __init__(self, name: str) -> None:
        self.encoder: Encoder = load_encoder(name)
        manager = comfy.model_management
        self._patcher = ModelPatcher(self.encoder, manager.get_torch_device(), manager.unet_offload_device())
        manager.load_models_gpu([self._patcher], memory_required=ENCODER_WORKING_BYTES, force_full_load=True)


def with_progress(items: Iterable[T], total: int) -> Iterator[T]:
    """Advance the node's progress bar after each item, and stop if the user cancels."""
    bar = comfy.utils.ProgressBar(total)
    for item in items:
        comfy.model_management.throw_exception_if_processing_interrupted()
        yield item
        bar.update(1)
