"""`astad predict` and `astad export`."""

import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from support.shallow_dino import shallow_dino  # noqa: F401
from support.training import FROZEN, TINY, block_frame

from astad_core.cli.main import main
from astad_core.images import read_image, write_png
from astad_core.labels.classes import CITYSCAPES
from astad_core.segment import export
from astad_core.segment.networks import build_network
from astad_core.segment.segmenter import Segmenter, load_segmenter
from astad_core.tensors import from_pixels

SIZES = ((90, 160), (301, 173), (40, 56), (64, 64))


def save_untrained(recipe, folder):
    """Its batch norms have met a picture, so that its answers vary."""
    network = build_network(recipe, len(CITYSCAPES))
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        network(torch.stack([from_pixels(block_frame(seed, (64, 64))[0]) for seed in range(4)]))
    Segmenter(network, recipe, CITYSCAPES).save(folder / "model.safetensors")


@pytest.mark.skipif(torch.__version__ < export.TESTED_TORCH, reason="PyTorch is too old to export")
@pytest.mark.usefixtures("shallow_dino")
@pytest.mark.parametrize("recipe", [replace(TINY, short_side=70), replace(FROZEN, short_side=0)], ids=lambda r: r.model)
def test_onnx_runtime_gives_the_maps_of_predict(recipe, tmp_path):
    save_untrained(recipe, tmp_path / "run")
    for seed, size in enumerate(SIZES):
        write_png(tmp_path / "photos" / f"{seed}.png", block_frame(seed, size)[0])
    assert (
        main(["predict", str(tmp_path / "photos"), "--model", str(tmp_path / "run"), "-o", str(tmp_path / "maps")]) == 0
    )
    assert main(["export", str(tmp_path / "run"), "-o", str(tmp_path / "model.onnx")]) == 0

    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == CITYSCAPES.to_dict()
    assert b"astad_core" not in (tmp_path / "model.onnx").read_bytes()
    for seed, size in enumerate(SIZES):
        (ids,) = session.run(None, {"photo": read_image(tmp_path / "photos" / f"{seed}.png")})
        predicted = np.array(Image.open(tmp_path / "maps" / f"{seed}.png"))
        assert ids.shape == size and len(np.unique(ids)) > 1
        assert (ids == predicted).mean() > 0.999


def test_an_old_pytorch_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(export, "OLDEST_TORCH", "99")
    save_untrained(TINY, tmp_path)
    assert main(["export", str(tmp_path), "-o", str(tmp_path / "model.onnx")]) == 1
    assert f"with PyTorch {export.TESTED_TORCH} or later" in capsys.readouterr().err


def test_the_network_is_an_ordinary_module(tmp_path):
    save_untrained(TINY, tmp_path)
    segmenter, image = load_segmenter(str(tmp_path)), from_pixels(block_frame(0)[0])
    logits = segmenter.network(image[None])
    assert logits.shape == (1, 19, 40, 56)
    assert logits[0].argmax(0).equal(segmenter.segment(image).long())


@pytest.mark.parametrize(("name", "message"), [("mine.onnx", "did not write it"), ("model.pt", "does not end in")])
def test_export_replaces_no_other_file(tmp_path, capsys, name, message):
    (tmp_path / name).write_text("mine")
    assert main(["export", "run", "-o", str(tmp_path / name)]) == 1
    assert message in capsys.readouterr().err and (tmp_path / name).read_text() == "mine"
