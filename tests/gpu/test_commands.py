"""The commands with what few machines have: a trained checkpoint, or a GPU. They fetch ComfyUI and DINOv2."""

import os
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from support import stand_ins
from support.datasets import contents, start_astad, wait_until, write_dataset, write_photos

from astad_core.images import read_image
from astad_core.labels.decode import read_labels
from astad_core.server.server import checkpoint_cache
from astad_core.tensors import from_pixels
from astad_core.transfer.fidelity import fidelity

CHECKPOINT = os.environ.get("ASTAD_TEST_CHECKPOINT") or next(checkpoint_cache().glob("*.safetensors"), None)
ON_GPU = torch.cuda.is_available()
FRAMES = 24


def finish(*arguments):
    command = start_astad(*arguments)
    said, _ = command.communicate(timeout=1800)
    assert command.returncode == 0, said


@pytest.mark.skipif(not CHECKPOINT, reason="needs a trained checkpoint: run the demo, or set ASTAD_TEST_CHECKPOINT")
def test_a_trained_checkpoint_gives_a_frame_the_photos_light_and_keeps_its_edges(tmp_path):
    source, photos = write_dataset(tmp_path / "source", ["a"], (1024, 512)), write_photos(tmp_path / "photos", "night")
    options = ["--checkpoint", Path(CHECKPOINT), *([] if ON_GPU else ["--megapixels", 0.125, "--steps", 8])]
    finish("batch", source, "--reference", photos, *options, "-o", tmp_path / "out")

    frame, result = (read_image(root / "images/a.png") for root in (source, tmp_path / "out"))
    night, ids = read_image(photos / "night.png"), read_labels(source / "labels/a.png")[0]
    assert abs(result.mean() - night.mean()) < abs(frame.mean() - night.mean()) / 2
    assert (np.ptp(result, axis=-1) > 150).mean() < 0.01  # A run that diverges gives saturated patches.
    assert fidelity(from_pixels(frame), from_pixels(result), torch.from_numpy(ids)) > 0.8


@pytest.mark.skipif(not ON_GPU, reason="needs a CUDA GPU")
def test_a_batch_that_is_killed_and_resumed_on_a_gpu_gives_the_same_bytes(tmp_path):
    source = write_dataset(tmp_path / "source", [str(index) for index in range(FRAMES)])
    job = ["batch", source, "--reference", write_photos(tmp_path / "photos", "dusk"), "--chunk", 4]
    job += ["--checkpoint", stand_ins.checkpoint("tiny"), "--megapixels", 0.02, "-o"]
    whole, resumed = tmp_path / "whole", tmp_path / "resumed"
    finish(*job, whole)

    with start_astad(*job, resumed) as command:
        wait_until(lambda: command.poll() is not None or any(resumed.glob("images/*.png")))
        process = psutil.Process(command.pid)
        for own in [process, *process.children(recursive=True)]:
            own.kill()
    assert 0 < len(list(resumed.glob("images/*.png"))) < FRAMES
    finish(*job, resumed)
    assert contents(resumed) == contents(whole)
