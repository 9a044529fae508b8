"""Routing a U-Net's self-attention calls to the core's probe."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial
from typing import Any

import torch
from comfy.ldm.modules.attention import get_attn_precision, optimized_attention
from torch import Tensor

from ...astad_core.errors import AstadError
from ...astad_core.transfer.denoiser import Probe, Site
from .unet import Layer, Layers

Options = dict[str, Any]


class AttentionHooks:
    """The state of one run. It must not refer to the patcher that holds it: ComfyUI reports such a cycle as a leak."""

    def __init__(self, layers: Layers, other_patches: str) -> None:
        self.layers = layers
        self._other_patches = other_patches
        self._probe = Probe()
        self._calls: Counter[Hashable] = Counter()
        self._latent_shape = torch.Size()
        self._sigma = 0.0
        self._prompt_cond: dict[float, Hashable] = {}

    def denoise(self, guided: Callable[..., Tensor], noisy: Tensor, sigma: float, probe: Probe) -> Tensor:
        self._probe, self._latent_shape, self._sigma = probe, noisy.shape, sigma
        self._calls.clear()
        try:
            return guided(noisy, noisy.new_full((len(noisy),), sigma))
        finally:
            self._probe = Probe()

    def observe(self, queries: Tensor, keys: Tensor, values: Tensor, extra: Options) -> tuple[Tensor, Tensor, Tensor]:
        layer = (*extra["block"], extra["block_index"])
        if layer in self.layers.voting:
            for site, rows in self._sites("observe", layer, queries, keys, extra):
                self._probe.observe(site, queries[rows])
        return queries, keys, values

    def attend(
        self, layer: Layer, attention: Callable[..., Tensor], q: Tensor, k: Tensor, v: Tensor, extra: Options
    ) -> Tensor:
        whole = cache(lambda: attention(q, k, v, extra))  # Another pack's patch expects all conds together.

        def plain(rows: slice) -> Tensor:
            return whole()[rows]

        outputs = [
            self._probe.attend(site, q[rows], k[rows], v[rows], partial(plain, rows))
            for site, rows in self._sites("attend", layer, q, k, extra)
        ]
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs)

    def _sites(
        self, hook: str, layer: Layer, queries: Tensor, keys: Tensor, extra: Options
    ) -> Iterator[tuple[Site, slice]]:
        """Split a call by cond. ComfyUI joins conds as memory allows, and PAG or SAG evaluate one twice."""
        batch, _, height, width = self._latent_shape
        grid = (height // self.layers.strides[layer], width // self.layers.strides[layer])
        if not queries.shape[:2] == keys.shape[:2] == (batch * len(extra["uuids"]), grid[0] * grid[1]):
            raise AstadError(
                f"A patch on this model ({self._other_patches}) changes which tokens attention sees, so they "
                "no longer line up with the labels. Remove ToMe, HyperTile, Deep Shrink or tiled diffusion."
            )
        upcast = get_attn_precision(extra["attn_precision"], queries.dtype) == torch.float32
        for index, (cond, is_negative) in enumerate(zip(extra["uuids"], extra["cond_or_uncond"], strict=True)):
            repeat = self._calls[hook, layer, cond]
            self._calls[hook, layer, cond] += 1
            own = not is_negative and not repeat and self._prompt_cond.setdefault(self._sigma, cond) == cond
            site = Site(layer, grid, extra["n_heads"], None if own else (cond, repeat), upcast)
            yield site, slice(index * batch, (index + 1) * batch)


def stock_attention(q: Tensor, k: Tensor, v: Tensor, extra: Options) -> Tensor:
    precision = extra["attn_precision"]
    return optimized_attention(q, k, v, extra["n_heads"], attn_precision=precision, transformer_options=extra)
