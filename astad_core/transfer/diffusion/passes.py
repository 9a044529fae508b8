"""The two passes of a step: one records the frame, the other injects the reference."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from ...labels.maps import resize_labels
from ..denoiser import Probe, Site
from .attention.class_order import ClassOrder
from .attention.filter import filtered_attention
from .reference import Kept
from .settings import AttentionFilter


class ClassOrders(dict[tuple[int, int], ClassOrder]):
    """The class order of `labels` `[B, h, w]` on each token grid, found on first use."""

    def __init__(self, labels: Tensor, by_class: bool) -> None:
        self.labels = labels if by_class else torch.zeros_like(labels)

    def __missing__(self, grid: tuple[int, int]) -> ClassOrder:
        return self.setdefault(grid, ClassOrder(resize_labels(self.labels, grid)))


@dataclass
class ContentPass(Probe):
    """Keeps what the vote and Eq. 13 need from the unedited frame."""

    votes: bool
    injects: bool
    features: dict[Hashable, Tensor] = field(default_factory=dict)  # By layer, [B, h', w', C]
    outputs: dict[Site, Tensor] = field(default_factory=dict)  # [B, N, C]

    def observe(self, site: Site, tokens: Tensor) -> None:
        if self.votes and site.branch is None:
            self.features[site.layer] = tokens.unflatten(1, site.grid)

    def attend(self, site: Site, queries: Tensor, keys: Tensor, values: Tensor, plain: Callable[[], Tensor]) -> Tensor:
        output = plain()
        if self.injects:
            self.outputs[site] = output
        return output


@dataclass
class OutputPass(Probe):
    """Replaces self-attention with filtered attention to the reference."""

    content: ContentPass
    kept: dict[Kept, Tensor]
    frame_orders: ClassOrders
    reference_orders: ClassOrders
    settings: AttentionFilter | None
    alphas: list[Tensor] = field(default_factory=list)  # One [B, h, w] per layer

    def attend(self, site: Site, queries: Tensor, keys: Tensor, values: Tensor, plain: Callable[[], Tensor]) -> Tensor:
        if not self.content.injects:
            return plain()
        style_keys, style_values = (self.kept[Kept(site.layer, part)].to(queries) for part in ("keys", "values"))
        output, alpha = filtered_attention(
            queries,
            style_keys.flatten(0, 1),
            style_values.flatten(0, 1),
            self.content.outputs[site],
            site.heads,
            self.frame_orders[site.grid],
            self.reference_orders[style_keys.shape[0], style_keys.shape[1]],
            self.settings,
            site.upcast,
        )
        if site.branch is None:
            self.alphas.append(F.interpolate(alpha.view(-1, 1, *site.grid), self.frame_orders.labels.shape[1:])[:, 0])
        return output
