"""Frames, datasets and servers to time."""

import os
import string
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import torch
from PIL import Image
from support.datasets import start_astad

from astad_core.images import Pixels, write_png
from astad_core.jobs.graph import Graph, set_inputs
from astad_core.jobs.protocol import READABLE_KEY, WRITABLE_KEY
from astad_core.labels.classes import CITYSCAPES
from astad_core.labels.dataset import open_dataset
from astad_core.labels.maps import LabelMaps
from astad_core.prior.bank import build_bank, save_bank
from astad_core.prior.encoder import load_encoder
from astad_core.scenes import street_scene
from astad_core.server.client import Client
from astad_core.server.server import started_server
from astad_core.server.workflows import attach_files, shipped_workflow
from astad_core.tensors import from_pixels

from .measure import DEVICE, Options

# Runs what follows it as a CPU without bfloat16 would.
WITHOUT_BFLOAT16 = "import torch; torch.cpu._is_avx512_bf16_supported = bool; "


def run_astad(*arguments: object, prelude: str = "") -> None:
    """In a new process, as a user would."""
    command = start_astad(*arguments, prelude=prelude)
    said = command.communicate()[0]
    assert command.returncode == 0, said


def labelled_frame(options: Options, index: int, size: tuple[int, int]) -> tuple[Pixels, Pixels]:
    """A frame of `--data` at `size` (width, height), or a generated one."""
    if not options.data:
        return street_scene(index, "day", *size)
    dataset = open_dataset(options.data)
    rgb, ids = (Image.fromarray(part) for part in dataset.read(dataset.frames[index % len(dataset)]))
    return np.array(rgb.resize(size)), np.array(ids.resize(size, Image.Resampling.NEAREST))


def as_labels(ids: Pixels, count: int = 1) -> LabelMaps:
    return LabelMaps(torch.from_numpy(ids).repeat(count, 1, 1), CITYSCAPES, tuple(map(str, range(count))))


def repeated_dataset(root: Path, rgb: Pixels, ids: Pixels, count: int, is_clip: bool = True) -> Path:
    """`count` names for one frame's files. Running numbers make them a clip, and letters leave them unrelated."""
    spelling = str.maketrans("", "") if is_clip else str.maketrans(string.digits, string.ascii_lowercase[:10])
    for folder, pixels in (("images", rgb), ("labels", ids)):
        for index in range(count):
            path = root / folder / f"{index:06}.png".translate(spelling)
            if index % 50_000 == 0:  # File systems limit the links to one file.
                write_png(original := path, pixels)
            else:
                os.link(original, path)
    return root


@contextmanager
def serving(options: Options, *checkpoints: Path) -> Iterator[tuple[Client, psutil.Process]]:
    folders = {READABLE_KEY: [options.scratch], WRITABLE_KEY: [options.scratch]}
    with started_server(folders=folders | {"checkpoints": [path.parent for path in checkpoints]}) as client:
        yield client, max(psutil.Process().children(), key=lambda child: child.create_time())


def batch_workflow(name: str, options: Options, client: Client, dataset: Path) -> Graph:
    """A shipped batch workflow with a saved bank and a generated photo."""
    bank = options.scratch / "bank.safetensors"
    if not bank.exists():
        rgb, ids = street_scene(1, "day")
        pair = from_pixels(rgb), as_labels(ids).ids[0]
        save_bank(build_bank(load_encoder().to(DEVICE), [pair], CITYSCAPES), bank)
    graph = shipped_workflow(name)
    write_png(photo := options.scratch / "photo.png", street_scene(2, "dusk")[0])
    attach_files(graph, client, [photo], bank)
    set_inputs(graph, "ASTADOpenDataset", folder=str(dataset.resolve()), label_format="trainids")
    return graph
