"""Inputs for the filter, and our filter behind the literal one's signature."""

from functools import cache

import torch

from astad_core.labels.maps import resize_labels
from astad_core.transfer.diffusion.attention.class_order import ClassOrder
from astad_core.transfer.diffusion.attention.filter import filtered_attention
from astad_core.transfer.diffusion.settings import AttentionFilter

from . import literal
from .streets import frames_and_labels

GRID = (24, 48)


def ours(q, k, v, content, heads, frame_labels, style_labels, settings=None, upcast=False):
    orders = [ClassOrder(labels.view(1, 1, -1).to(q.device)) for labels in (frame_labels, style_labels)]
    output, alpha = filtered_attention(
        q[None], k, v, content[None], heads, *orders, settings or AttentionFilter(), upcast
    )
    return output[0], alpha[0]


def dino_projections(pictures):
    """DINOv2's queries, keys and values `[layer][3, B, N, C]` for pictures `[B, 3, H, W]`, and its head count."""
    from transformers import AutoModel

    model = AutoModel.from_pretrained("facebook/dinov2-small", use_safetensors=True)
    with torch.no_grad():
        inputs = model((pictures - 0.45) / 0.225, output_hidden_states=True).hidden_states
        layers = []
        for block, hidden in zip(model.encoder.layer, inputs, strict=False):
            linears = [module for module in block.attention.modules() if isinstance(module, torch.nn.Linear)]
            layers.append(torch.stack([linear(block.norm1(hidden))[:, 1:] for linear in linears[:3]]))
    return layers, model.config.num_attention_heads


@cache
def _two_streets():
    size = {"height": 14 * GRID[0], "width": 14 * GRID[1]}
    (day, day_labels), (dusk, dusk_labels) = frames_and_labels(1, **size), frames_and_labels(2, light="dusk", **size)
    return *dino_projections(torch.cat([day, dusk])), resize_labels(torch.cat([day_labels.ids, dusk_labels.ids]), GRID)


def dino_attention(layer):
    """Real, heavy-tailed attention: DINOv2's queries on one picture against its keys on another."""
    layers, heads, labels = _two_streets()
    q, k, v = layers[layer]
    content = literal.weighted_values(literal.dense_map(q[0], k[0], heads), v[0], heads)
    return q[0], k[1], v[1], content, heads, labels[0].flatten(), labels[1].flatten()
