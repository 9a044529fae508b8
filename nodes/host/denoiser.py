"""ComfyUI's guided model as the core's `Denoiser`."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial
from typing import Any, TypeVar

import comfy.samplers
import torch
from comfy.ldm.modules.attention import optimized_attention
from comfy.model_patcher import ModelPatcher
from torch import Tensor

from ...astad_core.errors import AstadError
from ...astad_core.transfer.denoiser import Denoiser, Probe, Site
from ...astad_core.transfer.freeu import FREEU_BLOCKS, freeu
from ...astad_core.transfer.schedule import Schedule
from .unet import Layer, find_layers

T = TypeVar("T")
Options = dict[str, Any]


class HookedModel:
    """A clone of the user's model whose attention hooks report to the current pass's probe."""

    def __init__(self, model: ModelPatcher, use_freeu: bool) -> None:
        if model.get_additional_models_with_key("multigpu"):
            raise AstadError("ASTAD cannot run under MultiGPU work units. Remove that node; `astad batch` shares GPUs.")
        self.layers = find_layers(model)
        self.model = model.clone()
        self._probe = Probe()
        self._calls: Counter[Hashable] = Counter()
        self._latent_shape = torch.Size()
        self._sigma = 0.0
        self._prompt_cond: dict[float, Hashable] = {}

        earlier = model.model_options["transformer_options"].get("patches_replace", {}).get("attn1", {})
        for layer in self.layers.strides:
            attention = earlier.get(layer) or earlier.get(layer[:2]) or _stock_attention
            self.model.set_model_attn1_replace(partial(self._attend, layer, attention), *layer)
        self.model.set_model_attn1_patch(self._observe)
        if use_freeu:
            self.model.set_model_output_block_patch(_freeu_patch)

    def run(
        self,
        job: Callable[[Denoiser], T],
        shape: torch.Size,
        schedule: Schedule,
        positive: list,
        negative: list,
        cfg: float,
    ) -> T:
        """Call `job` inside ComfyUI's sampling loop, with the model loaded for latents of `shape`."""
        results = []

        def loop(guided: Callable[..., Tensor], x: Tensor, sigmas: Tensor, extra_args: Options, **_: Any) -> Tensor:
            results.append(job(partial(self._denoise, partial(guided, **extra_args))))
            return x

        guider = comfy.samplers.CFGGuider(self.model)
        guider.set_conds(positive, negative)
        guider.set_cfg(cfg)
        blank = torch.zeros(shape)  # The job brings its own latents and noise.
        self._prompt_cond.clear()
        guider.sample(blank, blank, comfy.samplers.KSAMPLER(loop), torch.tensor(schedule.sigmas), seed=0)
        return results[0]

    def _denoise(self, guided: Callable[..., Tensor], noisy: Tensor, sigma: float, probe: Probe) -> Tensor:
        self._probe, self._latent_shape, self._sigma = probe, noisy.shape, sigma
        self._calls.clear()
        try:
            return guided(noisy, noisy.new_full((len(noisy),), sigma))
        finally:
            self._probe = Probe()

    def _observe(self, queries: Tensor, keys: Tensor, values: Tensor, extra: Options) -> tuple[Tensor, Tensor, Tensor]:
        layer = (*extra["block"], extra["block_index"])
        if layer in self.layers.voting:
            for site, rows in self._sites("observe", layer, queries, keys, extra):
                self._probe.observe(site, queries[rows])
        return queries, keys, values

    def _attend(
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
                f"A patch on this model ({_patch_sources(self.model)}) changes which tokens attention sees, so they "
                "no longer line up with the labels. Remove ToMe, HyperTile, Deep Shrink or tiled diffusion."
            )
        for index, (cond, is_negative) in enumerate(zip(extra["uuids"], extra["cond_or_uncond"], strict=True)):
            repeat = self._calls[hook, layer, cond]
            self._calls[hook, layer, cond] += 1
            own = not is_negative and not repeat and self._prompt_cond.setdefault(self._sigma, cond) == cond
            site = Site(layer, grid, extra["n_heads"], None if own else (cond, repeat))
            yield site, slice(index * batch, (index + 1) * batch)


def _stock_attention(q: Tensor, k: Tensor, v: Tensor, extra: Options) -> Tensor:
    precision = extra["attn_precision"]
    return optimized_attention(q, k, v, extra["n_heads"], attn_precision=precision, transformer_options=extra)


def _freeu_patch(features: Tensor, skip: Tensor, options: Options) -> tuple[Tensor, Tensor]:
    factors = FREEU_BLOCKS.get(options["block"][1])
    return (freeu(features, *factors) if factors else features), skip


def _patch_sources(model: ModelPatcher) -> str:
    """The nodes or classes behind other packs' patches, as far as their functions' names tell."""
    patches = [patch for kind in model.model_options["transformer_options"]["patches"].values() for patch in kind]
    names = {getattr(patch, "__qualname__", type(patch).__name__).split(".")[0] for patch in patches}
    return ", ".join(sorted(names - {HookedModel.__name__, _freeu_patch.__name__})) or "a model wrapper"
