"""Everything else that a user waits for, on a small input and on one about ten times as large."""

import contextlib
import io
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

from astad_core.cli.main import main
from astad_core.labels.classes import CITYSCAPES
from astad_core.labels.dataset import open_dataset
from astad_core.prior.bank import build_bank
from astad_core.prior.encoder import load_encoder
from astad_core.prior.infer import infer_prior
from astad_core.tensors import from_pixels
from astad_core.transfer.diffusion.detail import restore_detail
from astad_core.transfer.fidelity import fidelity
from astad_core.transfer.sizing import MEGAPIXELS, resize, working_size

from .inputs import labelled_frame, repeated_dataset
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
    encoder = load_encoder().to(DEVICE)
    for size in SIZES[: 1 if options.quick else 2]:
        rgb, ids = labelled_frame(options, 0, size)
        frame, labels, name = from_pixels(rgb), torch.from_numpy(ids), f"{size[0]}×{size[1]}"
        root = repeated_dataset(options.scratch / f"pictures-{size[0]}", rgb, ids, 20)
        dataset, bank = open_dataset(root, "trainids"), build_bank(encoder, [(frame, labels)], CITYSCAPES)
        small = resize(frame[None], working_size(size[1], size[0], MEGAPIXELS))[0].to(DEVICE)
        restyled = torch.ones(256, dtype=torch.bool, device=DEVICE)
        works: dict[str, Callable[[], object]] = {
            "bank, per frame": partial(build_bank, encoder, [(frame, labels)], CITYSCAPES),
            "prior, per photo": partial(infer_prior, encoder, bank, frame),
            "reading a label file": partial(dataset.read_ids, dataset.frames[0]),
            "restoring detail": partial(restore_detail, frame.to(DEVICE), labels.to(DEVICE), small / 2, restyled),
            "fidelity": partial(fidelity, frame, frame, labels),
            "astad check, 20 frames": partial(
                _quietly, "check", root, "--label-format", "trainids", "-o", f"{root}-out"
            ),
        }
        for what, work in works.items():
            yield Row(f"{what}, {name}", in_turns(work, rounds=2)[0])


def _quietly(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(list(map(str, arguments))) == 0
