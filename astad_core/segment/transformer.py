"""Segmenters on transformers that are trained whole."""

from typing import TYPE_CHECKING

from torch import Tensor, nn

from .network import Network
from .recipe import Recipe

if TYPE_CHECKING:
    from transformers import Dinov2Model

DINO_SHAPES = {"small": (384, 12), "base": (768, 12), "large": (1024, 24)}  # Width and depth


class SegFormer(Network):
    stride = 32
    backbone_rate = 0.06

    def __init__(self, recipe: Recipe, class_count: int) -> None:
        from segmentation_models_pytorch import Segformer

        super().__init__()
        variant = recipe.model.partition("-")[2]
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


class OnDino(Network):
    """A network whose backbone is DINOv2."""

    backbone: "Dinov2Model"
    stride = 14
    backbone_rate = 0.01

    def __init__(self, recipe: Recipe) -> None:
        from transformers import Dinov2Config, Dinov2Model

        super().__init__()
        variant = recipe.model.rpartition("-")[2]
        self.pretrained = f"facebook/dinov2-{variant}"
        self.width, depth = DINO_SHAPES[variant]
        heads = self.width // 64
        self.backbone = Dinov2Model(
            Dinov2Config(hidden_size=self.width, num_hidden_layers=depth, num_attention_heads=heads, image_size=518)
        )
        self.backbone.get_parameter("embeddings.mask_token").requires_grad_(False)  # Only pretraining uses it.

    def first_layer(self) -> nn.Sequential:
        return nn.Sequential(self.backbone.get_submodule("embeddings.patch_embeddings.projection"))

    def load_backbone(self, source: str) -> None:
        from transformers import Dinov2Model

        self.backbone.load_state_dict(Dinov2Model.from_pretrained(source, use_safetensors=True).state_dict())


class Dino(OnDino):
    """DINOv2 with a head of two convolutions."""

    HEAD_WIDTH = 128

    def __init__(self, recipe: Recipe, class_count: int) -> None:
        super().__init__(recipe)
        self.head = nn.Sequential(
            nn.Conv2d(self.width, self.HEAD_WIDTH * 4, 1),
            nn.PixelShuffle(2),
            nn.GELU(),
            nn.Conv2d(self.HEAD_WIDTH, class_count, 3, padding=1),
        )

    def encode(self, pixels: Tensor) -> list[Tensor]:
        patches = self.backbone(pixels).last_hidden_state[:, 1:]
        return [patches.mT.unflatten(2, [side // self.stride for side in pixels.shape[2:]])]

    def encode_twice(self, pixels: Tensor, styles: Tensor) -> list[Tensor]:
        return super().encode_twice(pixels.repeat(2, 1, 1, 1), styles)  # It makes one class token per input row.

    def decode(self, features: list[Tensor]) -> Tensor:
        return self.head(features[-1])
