"""What every segmenter's network offers, with the hook that SHADE needs after the first layer.

None uses dropout, so a training step has no randomness beyond its crops and styles.
"""

from abc import ABC, abstractmethod
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from ..images import Pixels
from ..prior.encoder import IMAGENET_MEAN, IMAGENET_STD
from ..shade.hallucination import with_styles

WEIGHTS_FILE = "model.safetensors"


class Network(nn.Module, ABC):
    backbone: nn.Module
    pretrained: str  # The Hub repository of the backbone's weights.
    stride: int  # Of the deepest features. Inputs are stretched to a multiple of it.
    backbone_rate: float  # The backbone's share of the learning rate under AdamW.
    certain_lead = 2.0  # A pixel is certain when its best logit leads the next by this.

    def forward(self, images: Tensor) -> Tensor:
        """Logits `[B, K, H, W]` of RGB images `[B, 3, H, W]` in 0..1."""
        logits = self.decode(self.encode(network_input(images, self.stride)))
        return F.interpolate(logits.float(), images.shape[2:], mode="bilinear")

    def encode(self, pixels: Tensor) -> list[Tensor]:
        """Feature maps of normalised pixels `[B, 3, H, W]`, the deepest last."""
        return self.backbone(pixels)

    @abstractmethod
    def decode(self, features: list[Tensor]) -> Tensor:
        """Logits `[B, K, h, w]`."""

    def auxiliary_logits(self, features: list[Tensor]) -> Tensor | None:
        """Those of a second head that serves training alone, if there is one."""
        return None

    @abstractmethod
    def first_layer(self) -> nn.Sequential:
        """The modules from pixels to the features `[B, C, h, w]` whose style is hallucinated."""

    def encode_twice(self, pixels: Tensor, styles: Tensor) -> list[Tensor]:
        """Features of B crops, then of the same crops in `styles` `[B, 2C]`. They share the first layer's work."""

        def add_restyled(_module: nn.Module, _inputs: object, features: Tensor) -> Tensor:
            originals = features[: len(styles)]
            return torch.cat([originals, with_styles(originals, styles)])

        with self.first_layer()[-1].register_forward_hook(add_restyled):
            return self.encode(pixels)

    def load_backbone(self, source: str) -> None:
        """Load weights from a Hub repository or a folder, less their classifier."""
        from huggingface_hub import hf_hub_download

        weights = load_file(
            Path(source, WEIGHTS_FILE) if Path(source).is_dir() else hf_hub_download(source, WEIGHTS_FILE)
        )
        target = getattr(self.backbone, "model", self.backbone)  # timm's networks come wrapped.
        target.load_state_dict({name: value for name, value in weights.items() if not name.startswith("fc.")})


def send(values: Tensor, device: torch.device) -> Tensor:
    """Copy to a device without waiting for the work queued on a GPU."""
    return values.to(device, non_blocking=device.type == "cuda")


def as_images(rgb: Pixels, device: torch.device) -> Tensor:
    """RGB `[B, H, W, 3]` as images `[B, 3, H, W]` in 0..1. Bytes travel, not floats."""
    return send(torch.from_numpy(rgb), device).permute(0, 3, 1, 2) / 255


def network_input(images: Tensor, stride: int) -> Tensor:
    """Images `[B, 3, H, W]` in 0..1, stretched to the nearest multiple of `stride` and `normalised`."""
    size = tuple(max(1, round(side / stride)) * stride for side in images.shape[2:])
    return normalised(images if size == images.shape[2:] else F.interpolate(images, size, mode="bilinear"))


def normalised(images: Tensor) -> Tensor:
    """As for ImageNet, and channels last."""
    channels = zip(images.unbind(1), IMAGENET_MEAN, IMAGENET_STD, strict=True)
    return torch.stack([(plane - mean) / deviation for plane, mean, deviation in channels], dim=3).permute(0, 3, 1, 2)
