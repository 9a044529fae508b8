"""The pieces of the core that a user waits for, on a small input and on one about ten times as large."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch
from support.streets import photos

from astad_core.devices import has_cpu_bfloat16
from astad_core.labels.classes import CITYSCAPES
from astad_core.labels.dataset import open_dataset
from astad_core.prior import on_cpu
from astad_core.prior.bank import build_bank
from astad_core.prior.encoder import ENCODERS, Encoder, load_encoder
from astad_core.prior.infer import infer_prior
from astad_core.scores.frame import frame_scores
from astad_core.scores.gap_features import GAP_ENCODER, class_features
from astad_core.segment.frozen import FrozenDino
from astad_core.segment.recipe import Recipe
from astad_core.tensors import as_planes, from_pixels
from astad_core.transfer.color import ColorRestyler
from astad_core.transfer.diffusion.detail import restore_detail
from astad_core.transfer.photos import PHOTO_MEGAPIXELS
from astad_core.transfer.sizing import MEGAPIXELS, resize, shrink_to, working_size

from .inputs import as_labels, labelled_frame, repeated_dataset
from .measure import DEVICE, Options, Row, in_turns, seconds

SIZES = ((1280, 720), (3840, 2160))
LOAD_PACK = """
import asyncio, time
from support.host import import_comfyui, pack_module
import_comfyui()
import nodes, server, comfy_api.latest, comfy_execution.graph_utils, latent_preview
start = time.perf_counter()
for node in asyncio.run(pack_module("nodes").AstadExtension().get_node_list()):
    node.GET_SCHEMA()
print(time.perf_counter() - start)
"""


def run(options: Options) -> Iterator[Row]:
    tests = Path(__file__).parents[1] / "tests"
    loads = [subprocess.check_output([sys.executable, "-c", LOAD_PACK], cwd=tests).split()[-1] for _ in range(2)]
    yield Row("adding the pack to ComfyUI's start-up", float(loads[-1]))
    yield Row(
        "astad batch --help", seconds(subprocess.check_output, [sys.executable, "-m", "astad_core", "batch", "-h"])
    )
    yield from _pictures(options)


def _pictures(options: Options) -> Iterator[Row]:
    encoder, small_encoder = (_encoder(name, options).to(DEVICE) for name in (ENCODERS[0], GAP_ENCODER))
    color = ColorRestyler()
    look = color.prepare(photos("dusk"))
    for size in SIZES[: 1 if options.quick else 2]:
        rgb, ids = labelled_frame(options, 0, size)
        frame, labels, name = from_pixels(rgb), torch.from_numpy(ids), f"{size[0]}×{size[1]}"
        dataset = open_dataset(repeated_dataset(options.scratch / name, rgb, ids, 1), "trainids")
        bank, photo = build_bank(encoder, [(frame, labels)], CITYSCAPES), shrink_to(frame[None], PHOTO_MEGAPIXELS)[0]
        small = resize(frame[None], working_size(size[1], size[0], MEGAPIXELS))[0].to(DEVICE)
        restyled = torch.ones(256, dtype=torch.bool, device=DEVICE)
        works: dict[str, Callable[[], object]] = {
            "bank, per frame": partial(build_bank, encoder, [(frame, labels)], CITYSCAPES),
            "prior, per photo": partial(infer_prior, encoder, bank, photo),
            "gap, per picture": partial(class_features, small_encoder, [(as_planes(rgb), labels)], CITYSCAPES),
            "reading a label file": partial(dataset.read_ids, dataset.frames[0]),
            "color": partial(color.restyle, look, as_planes(rgb)[None].to(DEVICE), as_labels(ids)),
            "restoring detail": partial(restore_detail, frame.to(DEVICE), labels.to(DEVICE), small / 2, restyled),
            "a frame's scores": partial(frame_scores, as_planes(rgb), as_planes(rgb), labels, CITYSCAPES),
        }
        for what, work in works.items():
            yield Row(f"{what}, {name}", in_turns(work, rounds=3)[0])
    if has_cpu_bfloat16(DEVICE):
        yield from _precisions(encoder, works["prior, per photo"])


def _precisions(encoder: Encoder, label_photo: Callable[[], object]) -> Iterator[Row]:
    def in_float32(own_kernels: bool) -> None:
        with (
            patch.object(encoder, "mixed_precision", False),
            patch.object(on_cpu, "has_cpu_bfloat16", lambda device: own_kernels),
        ):
            label_photo()

    stock, *ours = in_turns(partial(in_float32, False), partial(in_float32, True), label_photo, rounds=3)
    yield Row("prior, float32, PyTorch's own kernels", stock)
    for precision, taken in zip(("float32", "bfloat16"), ours, strict=True):
        yield Row(f"prior, {precision}, our kernels", taken, stock / taken, "as fast")


def _encoder(name: str, options: Options) -> Encoder:
    """Offline its weights are random, which changes no time."""
    if not options.offline:
        return load_encoder(name)
    backbone = FrozenDino(Recipe(model=f"frozen-{name.partition('/')[2]}"), len(CITYSCAPES)).backbone
    return Encoder(name, backbone, mixed_precision=True)
