"""SHADE's training objective (Eq. 6) around any of the networks."""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..images import Pixels
from ..labels.classes import UNLABELLED, ClassSet
from ..labels.maps import resize_labels
from ..shade import losses
from .networks import Network, as_images, network_input, send
from .processes import mean_over_processes
from .recipe import Recipe

LOSS_NAMES = ("cross_entropy", "style_consistency", "retrospection")


class Objective(nn.Module):
    """Takes a network with its starting weights, and keeps a frozen copy of it for retrospection."""

    def __init__(self, network: Network, recipe: Recipe, classes: ClassSet) -> None:
        super().__init__()
        self.network = network
        self.recipe = recipe
        self.is_thing = torch.tensor([index in classes.things for index in range(UNLABELLED + 1)])
        self.frozen = copy.deepcopy(network).requires_grad_(False).eval() if recipe.retrospection_weight else None
        network.train()
        network.backbone.train(not recipe.keep_statistics)

    def forward(self, rgb: Pixels, ids: Pixels, styles: Tensor | None) -> Tensor:
        """The weighted terms `[3]`, in the order of LOSS_NAMES. Their sum is the loss.

        `rgb` is `[B, S, S, 3]`, `ids` `[B, S, S]` and `styles` `[B, 2C]`.
        """
        device = next(self.network.parameters()).device
        labels = torch.from_numpy(ids)
        pixels = network_input(as_images(rgb, device), self.network.stride)
        features = self.network.encode(pixels) if styles is None else self.network.encode_twice(pixels, styles)
        logits = F.interpolate(self.network.decode(features).float(), labels.shape[1:], mode="bilinear")
        log_probs = _by_view(logits.movedim(1, -1).log_softmax(-1).movedim(-1, 1), len(labels))
        # The mask is made on the CPU, so that choosing crops by it does not stall a GPU.
        things = self.is_thing[resize_labels(labels, (features[-1].shape[2], features[-1].shape[3])).long()]

        cross_entropy = losses.cross_entropy(log_probs, send(labels, device))
        style = retrospection = torch.zeros_like(cross_entropy)
        if styles is not None and self.recipe.style_weight:
            style = self.recipe.style_weight * losses.style_consistency(log_probs)
        if self.frozen is not None and things.any():
            rows = things.flatten(1).any(1).nonzero()[:, 0]  # Other crops need no pass through the frozen network.
            things_here, rows = send(things[rows], device), send(rows, device)
            with torch.no_grad():
                remembered = self.frozen.encode(pixels[rows])[-1].float()
            deepest = _by_view(features[-1], len(labels))[:, rows].float()
            retrospection = self.recipe.retrospection_weight * losses.retrospection(deepest, remembered, things_here)

        counts = torch.tensor([(labels != UNLABELLED).sum(), labels.numel(), things.sum()], dtype=torch.float32)
        counts = mean_over_processes(send(counts, device))
        return torch.stack([cross_entropy, style, retrospection]) / torch.where(counts > 0, counts, 1)


def _by_view(rows: Tensor, batch_size: int) -> Tensor:
    """`[V * B, ...]` as `[V, B, ...]`: the crops as they are, then in their hallucinated styles."""
    return rows.unflatten(0, (-1, batch_size))
