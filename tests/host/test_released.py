"""What the released version stored still opens whole. Its own code, taken from git, writes the files."""

import io
import json
import os
import re
import subprocess
import sys
import tarfile

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support.datasets import ENCODER, contents, write_dataset, write_photos
from support.host import ROOT

from astad_core.cli.main import main
from astad_core.images import read_image
from astad_core.jobs.graph import nodes_of, set_inputs
from astad_core.labels.dataset import open_dataset
from astad_core.labels.manifest import require_finished
from astad_core.prior.bank import load_bank
from astad_core.segment.segmenter import load_segmenter
from astad_core.tensors import from_pixels

RELEASE = "16e6ac8"
NAMES = ["a", "town 1/b"]
STORE = """
import sys, torch
from pathlib import Path
from astad_core.cli.main import main
from astad_core.images import read_image
from astad_core.segment.segmenter import load_segmenter
from astad_core.tensors import from_pixels

for command in sys.argv[1:]:
    assert main(command.split()) == 0
image = from_pixels(read_image(Path("photos/dusk.png")))
Path("segmented").write_bytes(load_segmenter(Path("run/model.safetensors")).segment(image).numpy().tobytes())
"""
COMMANDS = (
    f"prior photos --bank sim --frames 1 --encoder {ENCODER} --save-bank bank.safetensors -o maps",
    "batch sim --reference photos --bank bank.safetensors --method color -o restyled",
    "train restyled --steps 2 --batch-size 2 --crop-size 64 --short-side 64 --no-shade -o run",
)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the project's history")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def stored(release, server):
    folder = server.readable / "released"
    write_dataset(folder / "sim", NAMES)
    write_photos(folder / "photos", "dusk")
    environment = os.environ | {"PYTHONPATH": str(release)}
    subprocess.run([sys.executable, "-c", STORE, *COMMANDS], cwd=folder, env=environment, check=True)
    assert json.loads((folder / "restyled/manifest.json").read_bytes())["version"] == 1
    return folder


def test_its_bank_opens_whole_and_restyles(stored, tmp_path):
    bank = load_bank(stored / "bank.safetensors")
    for name, tensor in load_file(stored / "bank.safetensors").items():
        assert torch.equal(getattr(bank, name), tensor)
    options = ["--reference", stored / "photos", "--bank", stored / "bank.safetensors", "--method", "color"]
    assert main(list(map(str, ["batch", stored / "sim", *options, "-o", tmp_path]))) == 0


def test_its_restyled_folder_opens_whole_and_is_never_added_to(stored, capsys):
    source, restyled = open_dataset(stored / "sim"), open_dataset(stored / "restyled")
    require_finished(restyled.root)
    assert ([frame.name for frame in restyled.frames], restyled.classes) == (NAMES, source.classes)
    for old, new in zip(source.frames, restyled.frames, strict=True):
        assert np.array_equal(restyled.read(new)[1], source.read(old)[1])

    before = contents(restyled.root)
    options = ["--reference", stored / "photos", "--method", "color", "-o", restyled.root]
    assert main(list(map(str, ["batch", source.root, *options]))) == 1
    assert "An earlier ASTAD made" in capsys.readouterr().err
    assert contents(restyled.root) == before


def test_its_segmenter_gives_the_same_map(stored):
    ids = load_segmenter(stored / "run/model.safetensors").segment(from_pixels(read_image(stored / "photos/dusk.png")))
    assert np.mean(ids.numpy().ravel() == np.fromfile(stored / "segmented", np.uint8)) > 0.999


def test_its_documented_python_runs(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (release / "docs/python.md").read_text("utf-8"), re.DOTALL):
        exec(example, names)
    assert (names["score"] > 0.8, names["prediction"].shape) == (True, names["ids"].shape)


def test_its_workflows_are_accepted_and_its_batch_runs(release, stored, server):
    folder = server.client.upload({"frame.png": (stored / "sim/images/a.png").read_bytes()})
    for path in sorted((release / "workflows/api").glob("*.json")):
        graph = json.loads(path.read_bytes())
        set_inputs(graph, "LoadImage", "ASTADLoadLabels", image=f"{folder}/frame.png [temp]")
        set_inputs(graph, "CheckpointLoaderSimple", ckpt_name=server.checkpoint)
        set_inputs(graph, "ASTADOpenDataset", folder="released/sim")
        set_inputs(graph, "ASTADLoadPhotos", path="released/photos")
        set_inputs(graph, "ASTADBuildBank", frames=1, encoder=ENCODER)
        set_inputs(graph, "ASTADSaveDataset", folder=str(server.writable / f"released-{path.stem}"))
        prompt = server.client.submit(graph)  # Raises if ComfyUI finds fault with any node.
        if nodes_of(graph, "ASTADSaveDataset") and nodes_of(graph, "ASTADColorTransfer"):
            server.client.wait(prompt)
        server.client.cancel()
    assert len(open_dataset(server.writable / "released-dataset-batch-color")) == len(NAMES)
