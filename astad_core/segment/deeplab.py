"""DeepLabV3+ on a ResNet."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .network import Network
from .recipe import Recipe

WIDTH, FINE_WIDTH, AUXILIARY_WIDTH = 256, 48, 512
FINE, THIRD_STAGE, DEEPEST = 2, -2, -1  # Places in the backbone's list of features


class DeepLab(Network):
    stride = 16
    backbone_rate = 0.1

    def __init__(self, recipe: Recipe, class_count: int) -> None:
        from segmentation_models_pytorch import DeepLabV3Plus

        super().__init__()
        variant = recipe.model.partition("-")[2]
        self.pretrained = f"timm/{variant}.tv_in1k"
        # A tap that reaches past every crop would never be trained, yet would act on whole photos.
        rates = [max(1, round(rate * recipe.crop_size / 768)) for rate in (6, 12, 18)]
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
        self.auxiliary: nn.Module | None = None
        if recipe.decoder == "full":
            channels = whole.encoder.out_channels
            self.decoder = FullDecoder(channels, rates)
            self.auxiliary = nn.Sequential(
                _block(channels[THIRD_STAGE], AUXILIARY_WIDTH, 3), nn.Conv2d(AUXILIARY_WIDTH, class_count, 1)
            )

    def first_layer(self) -> nn.Sequential:
        names = ("conv1", "bn1", "act1", "maxpool")
        return nn.Sequential(*(self.backbone.get_submodule(f"model.{name}") for name in names))

    def decode(self, features: list[Tensor]) -> Tensor:
        return self.head(self.decoder(features))

    def auxiliary_logits(self, features: list[Tensor]) -> Tensor | None:
        return self.auxiliary(features[THIRD_STAGE]) if self.auxiliary else None


class FullDecoder(nn.Module):
    """The one that SHADE was published with. The library's has separable convolutions, and one fewer at the end."""

    def __init__(self, channels: list[int], rates: list[int]) -> None:
        from torchvision.models.segmentation.deeplabv3 import ASPP

        super().__init__()
        self.pyramid = ASPP(channels[DEEPEST], rates, WIDTH)
        self.pyramid.project[-1] = nn.Identity()  # Its dropout
        self.fine = _block(channels[FINE], FINE_WIDTH, 1)
        self.merge = nn.Sequential(_block(FINE_WIDTH + WIDTH, WIDTH, 3), _block(WIDTH, WIDTH, 3))
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, nonlinearity="relu")

    def forward(self, features: list[Tensor]) -> Tensor:
        fine = self.fine(features[FINE])
        coarse = F.interpolate(self.pyramid(features[DEEPEST]), fine.shape[2:], mode="bilinear")
        return self.merge(torch.cat([fine, coarse], dim=1))


def _block(inputs: int, outputs: int, kernel: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
