"""What grows with the number of frames, on a dataset as large as GTA5 and on one ten times as large."""

import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from astad_core.files import write_json
from astad_core.jobs.chunks import read_chunk, stamps
from astad_core.jobs.graph import only_node, set_inputs, upstream
from astad_core.jobs.output import OutputFolder
from astad_core.jobs.report import write_report
from astad_core.labels.dataset import open_dataset
from astad_core.labels.manifest import MANIFEST_NAME, manifest_header, read_manifest
from astad_core.scenes import street_scene

from .inputs import batch_workflow, repeated_dataset, serving
from .measure import Options, Row, seconds


def run(options: Options) -> Iterator[Row]:
    for count in (250, 2_500) if options.quick else (25_000, 250_000):
        yield from _one_size(options, count)


def _one_size(options: Options, count: int) -> Iterator[Row]:
    rgb, ids = street_scene(1, "day", 16, 16)
    source, done = (repeated_dataset(options.scratch / f"{part}-{count}", rgb, ids, count) for part in ("in", "out"))
    yield Row(f"pairing {count:,} frames", seconds(open_dataset, source, "trainids"))

    dataset = open_dataset(source, "trainids")
    inputs = read_chunk(dataset, dataset.frames[:1]).sources[0].inputs
    sizes = {kind: (done / kind / "000000.png").stat().st_size for kind in ("images", "labels")}
    frames = {
        frame.name: {
            "inputs": inputs | {"stamps": stamps(frame)},
            "outputs": {f"{kind}/{frame.name}.png": size for kind, size in sizes.items()},
            "fidelity": 1.0,
        }
        for frame in dataset.frames
    }
    header = manifest_header(dataset.classes)
    write_json(done / MANIFEST_NAME, header | {"settings": {}, "frames": frames, "failures": {}})
    folder = OutputFolder(done, dataset)

    def resume() -> None:
        assert not folder.missing(dataset.frames)

    def finish() -> None:
        folder.finish()
        write_report(folder)

    yield Row(f"finding what is done among {count:,}", seconds(resume))
    yield Row(f"manifest and report for {count:,}", seconds(finish))
    if not options.offline:
        yield Row(f"a prompt of tiny frames, among {count:,}", _prompt_seconds(options, source, frames))


def _prompt_seconds(options: Options, source: Path, records: dict[str, Any]) -> float:
    """Over HTTP, into a folder whose manifest already has a record for every frame."""
    output = source.with_name(f"{source.name}-served")
    with serving(options) as (client, _):
        graph = batch_workflow("dataset-batch-color", options, client, source)
        graph = upstream(graph, only_node(graph, "ASTADSaveDataset"))
        set_inputs(graph, "ASTADSaveDataset", folder=str(output))

        def prompt(chunk: int) -> None:
            set_inputs(graph, "ASTADLoadFrames", chunk=chunk)
            client.wait(client.submit(graph))

        prompt(0)
        write_json(output / MANIFEST_NAME, (read_manifest(output) or {}) | {"frames": records})
        return statistics.median(seconds(prompt, chunk) for chunk in range(1, 6))
