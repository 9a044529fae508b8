"""One frame by the authors' procedure, by the bare model, and by ours through each interface.

The U-Net is SD1.5's at full size with random weights, on which time and memory hardly depend. A CPU runs 4 steps,
and the other 16 are added at the time of a measured step that injects. The baseline is always scaled up from one
pass and one step that injects.
"""

import itertools
import json
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from support import graph as nodes
from support import literal, stand_ins
from support.host import import_comfyui, pack_module
from support.literal_unet import literal_network

from astad_core.jobs.graph import only_node, set_inputs, upstream
from astad_core.labels.maps import Draw
from astad_core.scenes import street_scene
from astad_core.tensors import from_pixels
from astad_core.transfer.diffusion.schedule import INJECT_FROM, STEPS

from .inputs import batch_workflow, labelled_frame, repeated_dataset, run_astad, serving
from .measure import DEVICE, PRECISION, Options, Row, peak_memory, return_free_memory, seconds

KIND = "sd15-full-size"
ON_CPU = DEVICE.type == "cpu"
RUN_STEPS, BATCH = (4, 1) if ON_CPU else (STEPS, 8)
INVERSION_PASSES, PASSES_PER_STEP, FLOOR_PASSES, SIGMA = 50, 6, 40, 1.0
VARIANTS = 3
HOST_WORK = "ours, node: the host's own work for a frame"


@dataclass
class StepClock:
    """Notes when the sampler reports each step, to add the steps that were not run."""

    ticks: list[float]

    def tick(self, *_: object, **__: object) -> None:
        self.ticks.append(time.perf_counter())

    def whole_frame(self, measured: float) -> float:
        step = statistics.median(b - a for a, b in itertools.pairwise(self.ticks[-RUN_STEPS:]))
        return (measured + (STEPS - RUN_STEPS) * step) / BATCH


def run(options: Options) -> Iterator[Row]:
    size = (256, 128) if options.quick and ON_CPU else (1024, 512)
    rgb, ids = labelled_frame(options, 0, size)
    checkpoint, megapixels = stand_ins.checkpoint(KIND), size[0] * size[1] / 1024**2
    import_comfyui(cpu=ON_CPU)
    inputs = from_pixels(rgb)[None].movedim(1, -1), torch.from_numpy(ids)
    with torch.inference_mode():
        baseline = _baseline(checkpoint, *inputs)
        yield baseline
        # A CPU with bfloat16 is timed without it too, as ComfyUI runs unless told otherwise.
        for precision in dict.fromkeys([torch.float32 if ON_CPU else PRECISION, PRECISION]):
            floor, *ours = _in_process(checkpoint, precision, *inputs, megapixels)
            yield floor
            yield from _compared(ours, baseline, floor)
    if not options.offline:
        dataset = repeated_dataset(options.scratch / "frames", rgb, ids, BATCH)
        yield from _compared(_served(options, checkpoint, dataset, megapixels), baseline, floor)


def _compared(ours: Iterable[Row], baseline: Row, floor: Row) -> Iterator[Row]:
    for row in ours:
        assert row.seconds and floor.seconds and baseline.seconds
        if row.what == HOST_WORK:
            yield row
            continue
        yield Row(row.what, row.seconds, row.seconds / floor.seconds, "the floor", row.megabytes)
        yield Row(f"{row.what}: speed-up", None, baseline.seconds / row.seconds, "the baseline")


def _load(checkpoint: Path, precision: torch.dtype) -> tuple[Any, Any]:
    """The model and the VAE, with no earlier one left in memory."""
    import comfy.model_management
    import comfy.sd
    from comfy.cli_args import args

    comfy.model_management.unload_all_models()
    return_free_memory()
    args.bf16_vae = precision == torch.bfloat16
    options = {"dtype": precision}
    model, _, vae, _ = comfy.sd.load_checkpoint_guess_config(str(checkpoint), output_clip=False, model_options=options)
    return model, vae


def _baseline(checkpoint: Path, frame: torch.Tensor, ids: torch.Tensor) -> Row:
    model, vae = _load(checkpoint, torch.float32)
    with peak_memory() as peak:
        latent, vae_time = _vae_time(vae, frame)
        total = _baseline_passes(model, latent, ids) + vae_time
    return Row("baseline: 170 passes, float32, dense maps", total, megabytes=peak.megabytes)


def _in_process(
    checkpoint: Path, precision: torch.dtype, frame: torch.Tensor, ids: torch.Tensor, megapixels: float
) -> Iterator[Row]:
    """The floor, then the node."""
    import comfy.model_management
    import comfy.utils

    (model, vae), name = _load(checkpoint, precision), str(precision).removeprefix("torch.")
    frames = frame.repeat(BATCH, 1, 1, 1)
    with peak_memory() as peak:
        latents, vae_time = _vae_time(vae, frames)
        floor = (FLOOR_PASSES * _plain_pass(model, latents) + vae_time) / BATCH
    yield Row(f"floor, {name}: 40 plain passes, one encode, one decode", floor, megabytes=peak.megabytes)

    classes = pack_module("astad_core.labels.classes").CITYSCAPES
    labels = pack_module("astad_core.labels.maps").LabelMaps(
        ids.repeat(BATCH, 1, 1), classes, tuple("abcdefgh"[:BATCH])
    )
    photo, photo_ids = street_scene(2, "dusk")
    module, known = pack_module("astad_core.transfer.photos"), torch.from_numpy(photo_ids)
    photos = module.Photos((module.Photo(from_pixels(photo), known, known),), classes)
    prepared = nodes.reference(model, vae=vae, photos=photos, steps=RUN_STEPS, megapixels=megapixels)
    restyle = partial(nodes.restyle, nodes.patched(model), vae=vae, reference=prepared)
    if not ON_CPU:
        restyle(frames=frames, labels=labels)  # Compiles the kernels.
        with peak_memory() as peak:
            alone = seconds(partial(restyle, frames=frame, labels=labels.rows([0])))
        yield Row("ours, node, one frame alone", alone, megabytes=peak.megabytes)

    clock = StepClock([])
    comfy.utils.set_progress_bar_global_hook(clock.tick)
    with peak_memory() as peak:
        measured = seconds(partial(restyle, frames=frames, labels=labels))
    yield Row(f"ours, node, {name}", clock.whole_frame(measured), megabytes=peak.megabytes)
    if precision == PRECISION:
        yield Row(HOST_WORK, _host_work(partial(restyle, frames=frames, labels=labels)) / BATCH)
        # One photo three times over costs as much as three photos.
        several = module.Photos(photos.items * VARIANTS, classes, "one_per_frame")
        prepared = nodes.reference(model, vae=vae, photos=several, steps=RUN_STEPS, megapixels=megapixels)
        prepared.references([(index,) for index in range(VARIANTS)])
        rows = [row for row in range(BATCH) for _ in range(VARIANTS)]
        draws = tuple(Draw(name, variant) for name in labels.names for variant in range(VARIANTS))
        inputs = {"frames": frames[rows], "labels": replace(labels.rows(rows), given_draws=draws)}
        measured = seconds(partial(restyle, reference=prepared, **inputs))
        yield Row(f"ours, node, {name}, each of {VARIANTS} variants", clock.whole_frame(measured) / VARIANTS)
    comfy.model_management.unload_all_models()


def _host_work(restyle: Callable[[], object]) -> float:
    """The node's seconds without the steps, the VAE and the joining of detail, all of which run on the device."""
    module = pack_module("astad_core.transfer.diffusion.restyler")

    def encode(model: Any, frames: torch.Tensor, megapixels: float) -> torch.Tensor:
        return torch.zeros(len(frames), 4, frames.shape[2] // 8, frames.shape[3] // 8, device=DEVICE)

    def sample(denoiser: Any, latents: torch.Tensor, seeds: list[int], targets: list, **_: Any) -> list:
        reference = targets[0].reference
        replace(reference.schedule, sigmas=(SIGMA,) * (STEPS + 1)).add_noise(latents, seeds)  # Drawn on the host
        return [(latents, reference.labels.expand(len(latents), -1, -1), latents[:, 0])]

    with patch.multiple(module, encode_frames=encode, sample=sample, decode_frame=lambda codec, edit, frame, *_: frame):
        return statistics.median(seconds(restyle) for _ in range(15))


def _vae_time(vae: Any, frames: torch.Tensor) -> tuple[torch.Tensor, float]:
    """The latents, and the seconds to encode and decode."""
    vae.decode(vae.encode(frames[:, :64, :64] if ON_CPU else frames))
    latents = []
    encoding = seconds(lambda: latents.append(vae.encode(frames)))
    return latents[0].to(DEVICE) * 0.18215, encoding + seconds(vae.decode, latents[0])


def _plain_pass(model: Any, latents: torch.Tensor) -> float:
    import comfy.model_management

    model = model.clone()
    model.add_object_patch("manual_cast_dtype", None)  # Or a CPU would compute in float32 whatever the weights are.
    comfy.model_management.load_models_gpu([model], force_full_load=True)
    embedding = stand_ins.conditioning()[0][0].to(DEVICE).expand(len(latents), -1, -1)
    one_pass = partial(model.model.apply_model, latents, latents.new_full([len(latents)], SIGMA), None, embedding)
    return statistics.median(seconds(one_pass) for _ in range(2 if ON_CPU else 9))


def _baseline_passes(model: Any, latent: torch.Tensor, ids: torch.Tensor) -> float:
    import comfy.model_management

    comfy.model_management.load_models_gpu([model], force_full_load=True)
    network = literal_network(model, stand_ins.conditioning()[0][0].to(DEVICE))
    labels = literal.resized(ids, latent.shape[2:]).to(DEVICE)
    streams = latent.expand(3, -1, -1, -1) + SIGMA * torch.randn(3, *latent.shape[1:], device=DEVICE)
    with torch.device(DEVICE):
        one_pass = min(seconds(network, streams[:1], SIGMA, literal.plain_attention) for _ in range(2))
        refine = partial(literal.vote, labels=labels, prior=labels, best=labels, unsure=labels >= 0, min_similarity=0.5)
        step = seconds(literal.three_stream_step, network, streams, SIGMA, labels, labels, refine, True)
    plain_steps = round(INJECT_FROM * STEPS)
    return (INVERSION_PASSES + plain_steps * PASSES_PER_STEP) * one_pass + (STEPS - plain_steps) * step


def _served(options: Options, checkpoint: Path, dataset: Path, megapixels: float) -> Iterator[Row]:
    with serving(options, checkpoint) as (client, server):
        graph = batch_workflow("dataset-batch", options, client, dataset)
        set_inputs(graph, "CheckpointLoaderSimple", ckpt_name=checkpoint.name)
        set_inputs(graph, "ASTADReference", steps=RUN_STEPS, megapixels=megapixels)
        save = only_node(graph, "ASTADSaveDataset")
        # What is paid once for a dataset is done first, on a frame's behalf or, on a slow machine, on its own.
        warm = graph | {
            "warm": {"class_type": "PreviewAny", "inputs": {"source": [only_node(graph, "ASTADReference"), 0]}}
        }
        client.wait(client.submit(upstream(warm, "warm" if ON_CPU else save)))

        clock = StepClock([])
        set_inputs(graph, "ASTADSaveDataset", folder=str(options.scratch / "by-http"))
        with peak_memory(server) as peak:
            measured = seconds(lambda: client.wait(client.submit(upstream(graph, save)), clock.tick))
        yield Row("ours, HTTP, file to file", clock.whole_frame(measured), megabytes=peak.megabytes)

        (options.scratch / "graph.json").write_text(json.dumps(graph))
        arguments = ["--workflow", options.scratch / "graph.json", "--server", client.url, "--label-format", "trainids"]
        measured = seconds(run_astad, "batch", dataset, *arguments, "-o", options.scratch / "by-command")
        yield Row("ours, astad batch", clock.whole_frame(measured))
