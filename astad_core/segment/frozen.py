"""A frozen DINOv2 under the prior's own steps, as one network."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..prior.bank import PrototypeBank
from ..prior.edges import GUIDE_SCALE, follow_edges
from ..prior.encoder import IMAGENET_MEAN, IMAGENET_STD, last_layer, patch_features
from ..prior.infer import CERTAIN_LEAD
from ..prior.matching import agree_with_peers
from .recipe import Recipe
from .transformer import OnDino

NEVER = -1e6  # The score of a class that no frame showed


class FrozenDino(OnDino):
    """Its head is a linear discriminant, with one more output than there are classes, for the camera car's bonnet."""

    certain_lead = CERTAIN_LEAD

    def __init__(self, recipe: Recipe, class_count: int) -> None:
        super().__init__(recipe)
        self.backbone.requires_grad_(False)
        self.head = nn.Linear(2 * self.width, class_count + 1)
        self.known: Tensor
        self.register_buffer("known", torch.ones(class_count + 1, dtype=torch.bool))

    @torch.no_grad()
    def take(self, bank: PrototypeBank) -> None:
        weights, biases = bank.discriminant
        self.head.weight.copy_(weights.T)
        self.head.bias.copy_(biases)
        self.known.copy_(bank.counts > 0)

    def encode(self, pixels: Tensor) -> list[Tensor]:
        return [pixels, patch_features(self.backbone, pixels).permute(0, 3, 1, 2)]

    def decode(self, features: list[Tensor]) -> Tensor:
        pixels, maps = features
        patches = maps.flatten(2).mT
        scores = agree_with_peers(self.head(patches).masked_fill(~self.known, NEVER), last_layer(patches))
        colors = (
            pixels * pixels.new_tensor(IMAGENET_STD)[:, None, None] + pixels.new_tensor(IMAGENET_MEAN)[:, None, None]
        )
        # The mean of each quarter of a patch's side, which is 3.5 pixels
        guide = F.avg_pool2d(F.interpolate(colors, scale_factor=GUIDE_SCALE // 2), self.stride // 2)
        logits = follow_edges(scores[..., :-1].mT.unflatten(2, maps.shape[2:]), guide)
        return logits.masked_fill(~self.known[:-1, None, None], NEVER)
