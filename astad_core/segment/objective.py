"""The training objective around any of the networks: cross-entropy, and SHADE's two consistency terms (Eq. 6)."""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..images import Pixels
from ..labels.classes import UNLABELLED, ClassSet
from ..shade import losses
from .network import Network, as_images, network_input, send
from .processes import mean_over_processes
from .recipe import Recipe

LOSS_NAMES = ("cross_entropy", "style_consistency", "retrospection", "auxiliary")
AUXILIARY_WEIGHT = 0.4
RAREST = 0.001  # A class that is rarer still weighs no more.
ALSO_THINGS = ("traffic light", "traffic sign")  # To SHADE's authors

Term = tuple[Tensor, float]  # A sum, and how many it is over. Counts are made on the CPU, so as not to stall a GPU.


class Objective(nn.Module):
    """Takes a network with its starting weights, and keeps a frozen copy of it for none."""

    def __init__(self, network: Network, recipe: Recipe, classes: ClassSet) -> None:
        super().__init__()
        self.network = network
        self.recipe = recipe
        self.class_weights = (torch.arange(UNLABELLED + 1) != UNLABELLED).float()  # By id, on the CPU
        self.things = [
            index for index, name in enumerate(classes.names) if index in classes.things or name in ALSO_THINGS
        ]
        self.frozen = copy.deepcopy(network).requires_grad_(False).eval() if recipe.retrospection_weight else None
        network.train()
        network.backbone.train(not recipe.keep_statistics)

    def forward(self, rgb: Pixels, ids: Pixels, styles: Tensor | None) -> Tensor:
        """The weighted terms `[4]`, in the order of LOSS_NAMES. Their sum is the loss.

        `rgb` is `[B, S, S, 3]`, `ids` `[B, S, S]` and `styles` `[B, 2C]`.
        """
        device = next(self.network.parameters()).device
        labels = torch.from_numpy(ids)
        pixels = network_input(as_images(rgb, device), self.network.stride)
        features = self.network.encode(pixels) if styles is None else self.network.encode_twice(pixels, styles)
        logits = F.interpolate(self.network.decode(features).float(), labels.shape[1:], mode="bilinear")
        log_probs = _log_probs(logits, len(labels))

        cross_entropy = self._cross_entropy(log_probs, labels)
        none: Term = torch.zeros((), device=device), 0
        style = retrospection = auxiliary = none
        if styles is not None and self.recipe.style_weight:
            style = self.recipe.style_weight * losses.style_consistency(log_probs), labels.numel()
        if self.frozen is not None:
            retrospection = self._retrospection(self.frozen, pixels, features[-1], labels) or retrospection
        if (coarse := self.network.auxiliary_logits(features)) is not None:
            small = F.interpolate(labels[:, None], coarse.shape[2:], mode="nearest")[:, 0]
            total, count = self._cross_entropy(_log_probs(coarse.float(), len(labels)), small)
            auxiliary = AUXILIARY_WEIGHT * total, count

        terms = (cross_entropy, style, retrospection, auxiliary)
        counts = mean_over_processes(send(torch.tensor([count for _, count in terms], dtype=torch.float32), device))
        return torch.stack([total for total, _ in terms]) / torch.where(counts > 0, counts, 1)

    def balance(self, frequencies: Tensor) -> None:
        """Weigh the classes by their `frequencies` `[K]`, as the recipe says."""
        self.class_weights[: len(frequencies)] = frequencies.clamp_min(RAREST) ** -self.recipe.balance

    def _cross_entropy(self, log_probs: Tensor, labels: Tensor) -> Term:
        weights, device = self.class_weights[labels.int()], log_probs.device
        return losses.cross_entropy(log_probs, send(labels, device), send(weights, device)), float(weights.sum())

    def _retrospection(self, frozen: Network, pixels: Tensor, deepest: Tensor, labels: Tensor) -> Term | None:
        cells = losses.cells_of_things(labels, self.things, (deepest.shape[2], deepest.shape[3]))
        if not cells.any():
            return None
        rows = cells.flatten(1).any(1).nonzero()[:, 0]  # Other crops need no pass through the frozen network.
        own_cells, rows = send(cells[rows], pixels.device), send(rows, pixels.device)
        with torch.no_grad():
            remembered = frozen.encode(pixels[rows])[-1].float()
        distance = losses.retrospection(_by_view(deepest, len(labels))[:, rows].float(), remembered, own_cells)
        return self.recipe.retrospection_weight * distance, int(cells.sum())


def _log_probs(logits: Tensor, batch_size: int) -> Tensor:
    return _by_view(logits.movedim(1, -1).log_softmax(-1).movedim(-1, 1), batch_size)


def _by_view(rows: Tensor, batch_size: int) -> Tensor:
    """`[V * B, ...]` as `[V, B, ...]`: the crops as they are, then in their hallucinated styles."""
    return rows.unflatten(0, (-1, batch_size))
