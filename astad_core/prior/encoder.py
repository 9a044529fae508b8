"""DINOv2 patch features of a picture."""

import math
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..devices import has_cpu_bfloat16
from ..errors import AstadError
from ..tensors import as_unit
from .on_cpu import quickest_on

if TYPE_CHECKING:
    from transformers import PreTrainedModel

ENCODERS = ("facebook/dinov2-base", "facebook/dinov2-with-registers-base", "facebook/dinov2-small")
PATCH_BUDGET = 2048  # 64 × 32 patches for a 2:1 picture.
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def patch_grid(height: int, width: int, budget: int) -> tuple[int, int]:
    """About `budget` patches as (rows, columns), in the picture's proportions."""
    rows = min(max(round(math.sqrt(budget * height / width)), 1), budget)
    return rows, max(round(budget / rows), 1)


class Encoder(nn.Module):
    """A frozen DINOv2 that runs wherever its parameters are. With `mixed_precision`, in bfloat16 if a CPU has it."""

    def __init__(
        self, name: str, model: "PreTrainedModel", patch_budget: int = PATCH_BUDGET, mixed_precision: bool = False
    ) -> None:
        super().__init__()
        self.name = name
        self.model = model.eval().requires_grad_(False)
        self.patch_size: int = model.config.patch_size
        self.patch_budget = patch_budget
        self.mixed_precision = mixed_precision

    def forward(self, picture: Tensor, at_most: int | None = None) -> Tensor:
        """`patch_features` `[rows, columns, 2 * D]` of RGB `[3, H, W]` in 0..1, with `at_most` about that many."""
        budget = min(self.patch_budget, at_most or self.patch_budget)
        pixels = self.pixels(picture, patch_grid(picture.shape[1], picture.shape[2], budget))
        with quickest_on(pixels.device, self.mixed_precision and has_cpu_bfloat16(pixels.device)):
            (features,) = patch_features(self.model, pixels)
        if not features.isfinite().all():
            raise AstadError(f"{self.name} gave non-finite features. Check the picture for NaN, or use float32.")
        return features

    def pixels(self, picture: Tensor, grid: tuple[int, int]) -> Tensor:
        """The model's input `[1, 3, H, W]` for `grid` patches of RGB `[3, H', W']`, as bytes or in 0..1."""
        size = [side * self.patch_size for side in grid]
        pixels = F.interpolate(as_unit(picture)[None].float().cpu(), size, mode="bicubic", antialias=True).clamp(0, 1)
        mean, deviation = torch.tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
        return ((pixels - mean) / deviation).to(next(self.parameters()))


def patch_features(model: "PreTrainedModel", pixels: Tensor) -> Tensor:
    """Float32 `[B, rows, columns, 2 * D]` of normalised pixels `[B, 3, H, W]`: two layers, each of unit length.

    The last layer comes first. The other, three quarters of the way up, still knows more of local texture.
    """
    rows, columns = (side // model.config.patch_size for side in pixels.shape[2:])
    output = model(pixels, output_hidden_states=True)
    earlier = output.hidden_states[(len(output.hidden_states) - 1) * 3 // 4].float()
    layers = torch.stack([output.last_hidden_state.float(), earlier - earlier.mean(-1, keepdim=True)], dim=-2)
    first_patch = 1 + getattr(model.config, "num_register_tokens", 0)
    return F.normalize(layers[:, first_patch:], dim=-1).flatten(2).unflatten(1, (rows, columns))


def last_layer(features: Tensor) -> Tensor:
    """The part `[..., D]` of an `Encoder`'s features that the paper uses."""
    return features[..., : features.shape[-1] // 2]


def load_encoder(name: str = ENCODERS[0]) -> Encoder:
    """Load one of `ENCODERS` on the CPU, from the Hugging Face cache or else from the hub."""
    if name not in ENCODERS:
        raise AstadError(f"{name!r} is not a supported encoder. Choose one of: {', '.join(ENCODERS)}.")
    from transformers import AutoModel

    try:
        model = AutoModel.from_pretrained(name, use_safetensors=True, local_files_only=True)
    except OSError:
        try:
            model = AutoModel.from_pretrained(name, use_safetensors=True)
        except OSError as error:
            raise AstadError(
                f"The encoder {name} is not in the Hugging Face cache and could not be downloaded. "
                f"Check the connection, or run `hf download {name}` elsewhere and copy that cache to HF_HOME."
            ) from error
    return Encoder(name, model, mixed_precision=True)
