"""`color` through each interface, against only reading and writing the same files."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from support.streets import photos

from astad_core.cache import PRIOR_CACHE
from astad_core.frames.frame import Frame
from astad_core.images import write_png
from astad_core.jobs.graph import only_node, set_inputs, upstream
from astad_core.jobs.protocol import CHUNK_FRAMES
from astad_core.labels.dataset import open_dataset
from astad_core.tensors import to_pixels

from .inputs import batch_workflow, labelled_frame, repeated_dataset, run_astad, serving
from .measure import Options, Row, in_turns, peak_memory, seconds
from .references import colorer
from .rivals import albumentation


def copy_through_png(source: Path, target: Path) -> None:
    """Decode and encode every image and label file, on as many threads as the product uses."""
    dataset = open_dataset(source, "trainids")

    def copy(frame: Frame) -> None:
        for folder, pixels in zip(("images", "labels"), dataset.read(frame), strict=True):
            write_png(target / folder / f"{frame.name}.png", pixels)

    with ThreadPoolExecutor() as pool:
        list(pool.map(copy, dataset.frames))


def run(options: Options) -> Iterator[Row]:
    os.environ[PRIOR_CACHE] = str(options.scratch / "cache")
    for size, count in (((1914, 1052), 32 if options.quick else 384), ((640, 360), 96 if options.quick else 2016)):
        yield from _one_size(options, size, count)


def _one_size(options: Options, size: tuple[int, int], count: int) -> Iterator[Row]:
    name, scratch = f"color {size[0]}×{size[1]}", options.scratch / str(size[0])
    rgb, ids = labelled_frame(options, 0, size)
    dataset = repeated_dataset(scratch / "source", rgb, ids, count, is_clip=False)
    files = seconds(copy_through_png, dataset, scratch / "copy") / count
    yield Row(f"{name}: only reading and writing the files", files)

    if find_spec("albumentations"):
        dusk = photos("dusk")
        matching = albumentation("histogram matching", [to_pixels(dusk.items[0].pixels)])
        ours, theirs = in_turns(partial(colorer(dusk), rgb, ids, "frame"), partial(matching, rgb), rounds=25)
        yield Row(f"{name}: bytes to bytes", ours, ours / theirs, "albumentations' histogram matching")

    with serving(options) as (client, server):
        graph = batch_workflow("dataset-batch-color", options, client, dataset)
        graph = upstream(graph, only_node(graph, "ASTADSaveDataset"))
        set_inputs(graph, "ASTADSaveDataset", folder=str(scratch / "by-http"))

        def prompts(chunks: range) -> None:
            for chunk in chunks:
                set_inputs(graph, "ASTADLoadFrames", chunk=chunk)
                client.wait(client.submit(graph))

        prompts(range(1))  # Labels the photo, which is done once for a dataset.
        last = count // CHUNK_FRAMES
        for part, chunks in (("first", range(1, max(2, last // 2))), ("second", range(max(2, last // 2), last))):
            if chunks:
                with peak_memory(server) as peak:
                    each = seconds(prompts, chunks) / (len(chunks) * CHUNK_FRAMES)
                yield Row(f"{name}: HTTP, {part} half of {count:,}", each, each / files, "the files", peak.megabytes)

        (scratch / "graph.json").write_text(json.dumps(graph))
        served = ["--workflow", scratch / "graph.json", "--server", client.url, "-o", scratch / "served"]
        each = seconds(run_astad, "batch", dataset, "--label-format", "trainids", *served) / count
        yield Row(f"{name}: astad batch --server, with the report", each, each / files, "the files")

    local = ["--method", "color", "--label-format", "trainids", "--reference", options.scratch / "photo.png"]
    local += ["--bank", options.scratch / "bank.safetensors"]
    clip = repeated_dataset(scratch / "clip", rgb, ids, count)
    for what, source in (("unrelated frames", dataset), ("one clip", clip)):
        each = seconds(run_astad, "batch", source, *local, "-o", scratch / what) / count
        yield Row(f"{name}: astad batch, {what}, with the report", each, each / files, "the files")
