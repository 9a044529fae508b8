"""How long a user of the command line waits, from a cold start, with `color`."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import psutil
from support.datasets import start_astad, wait_until

from astad_core.cache import PRIOR_CACHE
from astad_core.devices import has_cpu_bfloat16, prior_precision
from astad_core.images import write_png
from astad_core.scenes import street_scene
from astad_core.transfer.choosing import CHOSEN_PHOTOS

from .color import copy_through_png
from .inputs import WITHOUT_BFLOAT16, labelled_frame, repeated_dataset, run_astad
from .measure import DEVICE, Options, Row, in_turns, peak_memory, seconds

FULL_HD, EIGHT_K = (1914, 1052), (7680, 4320)
FRAMES = 128
IMPORT = "from astad_core.prior.encoder import load_encoder; load_encoder()"


def run(options: Options) -> Iterator[Row]:
    photos = options.scratch / "photos"
    for seed in range(CHOSEN_PHOTOS):
        write_png(photos / f"{seed}.png", street_scene(seed, "dusk")[0])
    source = repeated_dataset(options.scratch / "source", *labelled_frame(options, 0, FULL_HD), FRAMES)
    color = ["--method", "color", "--label-format", "trainids", "--trust-labels"]
    batch = ["batch", source, "--reference", photos, *color]
    transfer = ["transfer", *(source / kind / "000000.png" for kind in ("images", "labels"))]
    transfer += ["--reference", photos / "0.png", *color]

    (loading,) = in_turns(
        lambda: subprocess.run([sys.executable, "-c", IMPORT], capture_output=True, check=True), rounds=3
    )
    yield Row("importing PyTorch and loading DINOv2", loading)
    preludes = {"float32": WITHOUT_BFLOAT16} if has_cpu_bfloat16(DEVICE) else {}
    for precision, prelude in (preludes | {prior_precision(DEVICE): ""}).items():
        scratch = options.scratch / precision
        os.environ[PRIOR_CACHE] = str(scratch / "cache")
        once = seconds(partial(run_astad, *transfer, "-o", scratch / "a.png", prelude=prelude))
        yield Row(f"astad transfer, 1914×1052, {precision}", once, once / loading, "that")
        first = seconds(_until_first_frame, batch, scratch / "cold", prelude)
        yield Row(f"astad batch, until its first frame, {precision}", first)
    yield Row("the same with another strength", seconds(_until_first_frame, [*batch, "--strength", 0.9], scratch / "b"))

    files = seconds(copy_through_png, source, options.scratch / "copy")
    whole = seconds(run_astad, *batch, "-o", options.scratch / "whole")
    yield Row(f"all {FRAMES} frames and the report, photos known", whole, whole / files, "the files")
    yield Row("running that again, with nothing to do", seconds(run_astad, *batch, "-o", options.scratch / "whole"))

    large = repeated_dataset(options.scratch / "large", *labelled_frame(options, 0, EIGHT_K), 4)
    bank = ["--bank", options.scratch / "whole/bank.safetensors"]
    with start_astad("batch", large, "--reference", photos, *color, *bank, "-o", options.scratch / "8k") as command:
        with peak_memory(psutil.Process(command.pid)) as peak:
            wait_until((options.scratch / "8k/images/000003.png").exists)
        command.communicate()
    yield Row("astad batch on 8K frames", megabytes=peak.megabytes)


def _until_first_frame(arguments: list[object], output: Path, prelude: str = "") -> None:
    with start_astad(*arguments, "-o", output, prelude=prelude) as command:
        wait_until(lambda: any(output.glob("images/*.png")) or command.poll() is not None)
        assert command.poll() is None, command.communicate()[0]
        command.kill()
