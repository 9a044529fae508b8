"""The filter against PyTorch's scaled dot-product attention, at the sizes of SD1.5's injected layers."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F

from astad_core.labels.maps import resize_labels
from astad_core.transfer.diffusion.attention.class_order import ClassOrder
from astad_core.transfer.diffusion.attention.filter import filtered_attention
from astad_core.transfer.diffusion.settings import AttentionFilter

from .inputs import labelled_frame
from .measure import DEVICE, PRECISION, Options, Row, in_turns, peak_memory, return_free_memory

HEADS = 8
LAYERS = (((32, 64), 80), ((64, 128), 40))  # Grid and head width at 1024×512


def _rivals(labels: torch.Tensor, grid: tuple[int, int], width: int) -> list[Callable[[], object]]:
    """The filter, with its threshold, sorting and blending, and SDPA. `labels` `[2, H, W]` are frame and photo."""
    q, k, v, content = torch.randn(4, 1, grid[0] * grid[1], HEADS * width, device=DEVICE, dtype=PRECISION)
    frame, photo = (ClassOrder(ids[None].to(DEVICE)) for ids in resize_labels(labels, grid))
    by_head = [tokens.unflatten(2, (HEADS, width)).transpose(1, 2) for tokens in (q, k, v)]
    return [
        lambda: filtered_attention(q, k[0], v[0], content, HEADS, frame, photo, AttentionFilter()),
        lambda: F.scaled_dot_product_attention(*by_head),
    ]


def run(options: Options) -> Iterator[Row]:
    maps = torch.stack([torch.from_numpy(labelled_frame(options, index, (1024, 512))[1]) for index in range(6)])
    for grid, width in LAYERS:
        cases = {"label maps": maps.split(2)[: 1 if options.quick else 3], "all one class": [maps[:2] * 0]}
        for name, pairs in cases.items():
            times = [in_turns(*_rivals(pair, grid, width), rounds=2 if options.quick else 9) for pair in pairs]
            ours, plain = (sum(own) / len(own) for own in zip(*times, strict=True))
            yield Row(f"filter, {grid[0] * grid[1]:,} tokens, {name}", ours, ours / plain, "SDPA")
    for grid in ((64, 128), (128, 256))[: 1 if options.quick and DEVICE.type == "cpu" else 2]:
        ours_once = _rivals(maps[:2], grid, 40)[0]
        return_free_memory()
        with peak_memory() as peak:
            ours_once()
        yield Row(f"filter's extra memory, {grid[0] * grid[1]:,} tokens", megabytes=peak.extra)
