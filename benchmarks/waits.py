"""How long a user of the command line waits, from a cold start, with `color`."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil
from support.datasets import start_astad, wait_until

from astad_core.cache import PRIOR_CACHE
from astad_core.images import write_png
from astad_core.prior.learning import BANK_FRAMES
from astad_core.scenes import street_scene
from astad_core.transfer.choosing import CHOSEN_PHOTOS

from .color import copy_through_png
from .inputs import labelled_frame, repeated_dataset
from .measure import Options, Row, peak_memory, seconds

FULL_HD, EIGHT_K = (1914, 1052), (7680, 4320)
IMPORT = "from astad_core.prior.encoder import load_encoder; load_encoder()"


def run(options: Options) -> Iterator[Row]:
    os.environ[PRIOR_CACHE] = str(options.scratch / "cache")
    photos = options.scratch / "photos"
    for seed in range(CHOSEN_PHOTOS):
        write_png(photos / f"{seed}.png", street_scene(seed, "dusk")[0])
    source = repeated_dataset(options.scratch / "source", *labelled_frame(options, 0, FULL_HD), 2 * BANK_FRAMES)
    color = ["--method", "color", "--label-format", "trainids", "--trust-labels"]

    subprocess.run([sys.executable, "-c", IMPORT], capture_output=True, check=True)  # Fills the disk's cache.
    loading = seconds(lambda: subprocess.run([sys.executable, "-c", IMPORT], capture_output=True, check=True))
    yield Row("importing PyTorch and loading DINOv2", loading)
    frame = [source / kind / "000000.png" for kind in ("images", "labels")]
    once = seconds(_astad, "transfer", *frame, "--reference", photos / "0.png", *color, "-o", options.scratch / "a.png")
    yield Row("astad transfer, 1914×1052", once, once / loading, "that")

    batch = ["batch", source, "--reference", photos, *color]
    yield Row("astad batch, until its first frame", seconds(_until_first_frame, batch, options.scratch / "cold"))
    again = [*batch, "--strength", 0.9]
    yield Row("the same with another strength", seconds(_until_first_frame, again, options.scratch / "warm"))

    files = seconds(copy_through_png, source, options.scratch / "copy")
    whole = seconds(_astad, *batch, "-o", options.scratch / "whole")
    yield Row(f"all {2 * BANK_FRAMES} frames and the report, photos known", whole, whole / files, "the files")
    yield Row("running that again, with nothing to do", seconds(_astad, *batch, "-o", options.scratch / "whole"))

    large = repeated_dataset(options.scratch / "large", *labelled_frame(options, 0, EIGHT_K), 4)
    bank = ["--bank", options.scratch / "whole/bank.safetensors"]
    with start_astad("batch", large, "--reference", photos, *color, *bank, "-o", options.scratch / "8k") as command:
        with peak_memory(psutil.Process(command.pid)) as peak:
            wait_until((options.scratch / "8k/images/000003.png").exists)
        command.communicate()
    yield Row("astad batch on 8K frames", megabytes=peak.megabytes)


def _astad(*arguments: object) -> None:
    command = start_astad(*arguments)
    said = command.communicate()[0]
    assert command.returncode == 0, said


def _until_first_frame(arguments: list[object], output: Path) -> None:
    with start_astad(*arguments, "-o", output) as command:
        wait_until(lambda: any(output.glob("images/*.png")) or command.poll() is not None)
        assert command.poll() is None, command.communicate()[0]
        command.kill()
