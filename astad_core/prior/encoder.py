"""DINOv2 patch features of a picture."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import AstadError

ENCODERS = ("facebook/dinov2-base", "facebook/dinov2-with-registers-base", "facebook/dinov2-small")
PATCH_BUDGET = 2048  # 64 × 32 patches for a 2:1 picture.
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def patch_grid(height: int, width: int, budget: int) -> tuple[int, int]:
    """About `budget` patches as (rows, columns), in the picture's proportions."""
    rows = min(max(round(math.sqrt(budget * height / width)), 1), budget)
    return rows, max(round(budget / rows), 1)


class Encoder(nn.Module):
    """A frozen DINOv2 that runs wherever its parameters are."""

    def __init__(self, name: str, model: nn.Module, patch_budget: int = PATCH_BUDGET) -> None:
        super().__init__()
        self.name = name
        self.model = model.eval().requires_grad_(False)
        self.patch_budget = patch_budget

    def forward(self, picture: Tensor) -> Tensor:
        """Unit-length float32 features `[rows, columns, D]` of RGB `[3, H, W]` in 0..1."""
        weight = next(self.model.parameters())
        rows, columns = patch_grid(picture.shape[1], picture.shape[2], self.patch_budget)
        patch = self.model.config.patch_size
        pixels = F.interpolate(
            picture[None].float().cpu(), (rows * patch, columns * patch), mode="bicubic", antialias=True
        )
        pixels = (pixels.clamp(0, 1) - torch.tensor(IMAGENET_MEAN)[:, None, None]) / torch.tensor(IMAGENET_STD)[
            :, None, None
        ]
        tokens = self.model(pixels.to(weight)).last_hidden_state[
            0, -rows * columns :
        ]  # After class and register tokens.
        return F.normalize(tokens.float(), dim=-1).unflatten(0, (rows, columns))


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
    return Encoder(name, model)
