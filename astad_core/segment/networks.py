"""Library networks behind one interface, with the hook that SHADE needs after the first layer.

None uses dropout, so a training step has no randomness beyond its crops and styles.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from einops import rearrange
from safetensors.torch import load_file
from torch import Tensor, nn

from ..images import Pixels
from ..shade.hallucination import with_styles
from .recipe import Recipe

WEIGHTS_FILE = "model.safetensors"


class Network(nn.Module, ABC):
    backbone: nn.Module
    pretrained: str  # The Hub repository of the backbone's weights.
    stride: int  # Of the deepest features. Inputs are a multiple of it.
    backbone_rate: float  # The backbone's share of the learning rate under AdamW.

    @abstractmethod
    def first_layer(self) -> nn.Sequential:
        """The modules from pixels to the features `[B, C, h, w]` whose style is hallucinated."""

    @abstractmethod
    def decode(self, features: list[Tensor]) -> Tensor:
        """Logits `[B, K, h, w]`, at the head's own resolution."""

    def encode(self, pixels: Tensor) -> list[Tensor]:
        """Feature maps of normalised pixels `[B, 3, H, W]`, the deepest last."""
        return self.backbone(pixels)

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


class DeepLab(Network):
    stride = 16
    backbone_rate = 0.1

    def __init__(self, variant: str, class_count: int, crop_size: int) -> None:
        from segmentation_models_pytorch import DeepLabV3Plus

        super().__init__()
        self.pretrained = f"timm/{variant}.tv_in1k"
        # A tap that reaches past every crop would never be trained, yet would act on whole photos.
        rates = [max(1, round(rate * crop_size / 768)) for rate in (6, 12, 18)]
        whole = DeepLabV3Plus(
            f"tu-{variant}",
            encoder_weights=None,
            classes=class_count,
            decoder_atrous_rates=rates,
            decoder_aspp_dropout=0.0,
            upsampling=1,
        )
        whole.decoder.up.align_corners = False  # Or a crop and a whole photo would be aligned differently.
        self.backbone, self.decoder, self.head = whole.encoder, whole.decoder, whole.segmentation_head

    def first_layer(self) -> nn.Sequential:
        return nn.Sequential(*(self.backbone.get_submodule(f"model.{name}") for name in ("conv1", "bn1", "act1")))

    def decode(self, features: list[Tensor]) -> Tensor:
        return self.head(self.decoder(features))


class SegFormer(Network):
    stride = 32
    backbone_rate = 0.06

    def __init__(self, variant: str, class_count: int, _crop_size: int) -> None:
        from segmentation_models_pytorch import Segformer

        super().__init__()
        self.pretrained = f"smp-hub/mit_{variant}.imagenet"
        whole = Segformer(f"mit_{variant}", encoder_weights=None, classes=class_count, upsampling=1)
        for module in whole.modules():
            if hasattr(module, "drop_prob"):
                module.drop_prob = 0.0
        self.backbone, self.decoder, self.head = whole.encoder, whole.decoder, whole.segmentation_head

    def first_layer(self) -> nn.Sequential:
        return nn.Sequential(self.backbone.get_submodule("patch_embed1.proj"))

    def decode(self, features: list[Tensor]) -> Tensor:
        return self.head(self.decoder(features))


class Dino(Network):
    """DINOv2 with a head of two convolutions."""

    stride = 14
    backbone_rate = 0.01
    HEAD_WIDTH = 128

    def __init__(self, variant: str, class_count: int, _crop_size: int) -> None:
        from transformers import Dinov2Config, Dinov2Model

        super().__init__()
        self.pretrained = f"facebook/dinov2-{variant}"
        width, depth = {"small": (384, 12), "base": (768, 12), "large": (1024, 24)}[variant]
        self.backbone = Dinov2Model(
            Dinov2Config(hidden_size=width, num_hidden_layers=depth, num_attention_heads=width // 64, image_size=518)
        )
        self.backbone.get_parameter("embeddings.mask_token").requires_grad_(False)  # Only pretraining uses it.
        self.head = nn.Sequential(
            nn.Conv2d(width, self.HEAD_WIDTH * 4, 1),
            nn.PixelShuffle(2),
            nn.GELU(),
            nn.Conv2d(self.HEAD_WIDTH, class_count, 3, padding=1),
        )

    def first_layer(self) -> nn.Sequential:
        return nn.Sequential(self.backbone.get_submodule("embeddings.patch_embeddings.projection"))

    def encode(self, pixels: Tensor) -> list[Tensor]:
        patches = self.backbone(pixels).last_hidden_state[:, 1:]
        return [rearrange(patches, "b (h w) c -> b c h w", h=pixels.shape[2] // self.stride)]

    def encode_twice(self, pixels: Tensor, styles: Tensor) -> list[Tensor]:
        return super().encode_twice(pixels.repeat(2, 1, 1, 1), styles)  # It makes one class token per input row.

    def decode(self, features: list[Tensor]) -> Tensor:
        return self.head(features[-1])

    def load_backbone(self, source: str) -> None:
        from transformers import Dinov2Model

        self.backbone.load_state_dict(Dinov2Model.from_pretrained(source, use_safetensors=True).state_dict())


FAMILIES: dict[str, Callable[[str, int, int], Network]] = {
    "deeplabv3plus": DeepLab,
    "segformer": SegFormer,
    "dinov2": Dino,
}


def build_network(recipe: Recipe, class_count: int) -> Network:
    """The recipe's network, initialised from its seed. The global generator is left as it was."""
    family, variant = recipe.model.split("-")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        network = FAMILIES[family](variant, class_count, recipe.crop_size)
    return network.to(memory_format=torch.channels_last)


def send(values: Tensor, device: torch.device) -> Tensor:
    """Copy to a device without waiting for the work queued on a GPU."""
    return values.to(device, non_blocking=device.type == "cuda")


def as_images(rgb: Pixels, device: torch.device) -> Tensor:
    """RGB `[B, H, W, 3]` as images `[B, 3, H, W]` in 0..1. Bytes travel, not floats."""
    return send(torch.from_numpy(rgb), device).permute(0, 3, 1, 2) / 255


def network_input(images: Tensor, stride: int) -> Tensor:
    """Images `[B, 3, H, W]` in 0..1, normalised as for ImageNet, stretched to a multiple of `stride`, channels last."""
    size = tuple(max(1, round(side / stride)) * stride for side in images.shape[2:])
    if size != images.shape[2:]:
        images = F.interpolate(images, size, mode="bilinear")
    channels = zip(images.unbind(1), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), strict=True)
    return torch.stack([(plane - mean) / deviation for plane, mean, deviation in channels], dim=3).permute(0, 3, 1, 2)
