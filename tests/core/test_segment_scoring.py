"""`astad evaluate`, and checkpoints that cannot be loaded."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support.training import CAR, ROAD, SKY, TINY, block_dataset, block_frame, split_dataset, write_frames

from astad_core.cli.main import main
from astad_core.errors import AstadError
from astad_core.labels.classes import CITYSCAPES
from astad_core.scores.lpips import lpips
from astad_core.segment.networks import build_network
from astad_core.segment.scoring import evaluate
from astad_core.segment.segmenter import Segmenter, load_segmenter


@pytest.fixture(scope="module")
def always_road():
    network = build_network(TINY, len(CITYSCAPES)).eval()
    network.head[0].bias.data[ROAD] = 1000
    return Segmenter(network, TINY, CITYSCAPES)


@pytest.fixture
def half_road(tmp_path):
    """Half road, a quarter sky and a quarter car, beside an unlabelled band."""
    ids = np.repeat(np.array([[ROAD, ROAD, SKY, CAR, 255]], np.uint8), 9, axis=1).repeat(31, axis=0)
    return write_frames(tmp_path / "real", [(CITYSCAPES.paint(ids), ids)])


def test_the_command_states_its_classes_files_and_recipe(always_road, half_road, tmp_path, capsys):
    always_road.save(tmp_path / "run" / "model.safetensors")
    words = [str(half_road.root), "--label-format=trainids", f"--model={tmp_path / 'run'}"]
    assert main(["evaluate", *words, "-o", str(tmp_path / "scores.json")]) == 0
    printed = capsys.readouterr().out
    assert "mIoU 0.167 over 3 of 19 classes, pixel accuracy 0.500" in printed
    assert printed.count("absent") == 16
    assert "steps 4 (paper: 40000)" in printed
    (result,) = json.loads((tmp_path / "scores.json").read_text())["results"]
    assert (result["frames"], result["iou"]["road"], result["iou"]["bus"]) == (["frame0"], 0.5, None)


def test_the_command_replaces_its_own_scores_and_no_other_file(always_road, half_road, tmp_path, capsys):
    always_road.save(tmp_path / "model.safetensors")
    words = ["evaluate", str(half_road.root), "--label-format=trainids", f"--model={tmp_path}", "-o"]
    assert [main([*words, str(tmp_path / "scores.json")]) for _ in range(2)] == [0, 0]
    (tmp_path / "manifest.json").write_text('{"version": 1}')
    assert main([*words, str(tmp_path / "manifest.json")]) == 1
    assert "did not write it" in capsys.readouterr().err
    assert (tmp_path / "manifest.json").read_text() == '{"version": 1}'


def test_a_dataset_with_splits_is_scored_on_its_validation_split(always_road, tmp_path, capsys):
    always_road.save(tmp_path / "model.safetensors")
    root = split_dataset(tmp_path / "frames").root
    assert main(["evaluate", str(root), "--label-format=trainids", f"--model={tmp_path}"]) == 0
    assert "1 frame (the val split of 4)" in capsys.readouterr().out


def test_ignored_classes_count_as_unlabelled(always_road, half_road):
    assert evaluate(always_road, half_road, ["sky", "car"]).mean_iou == 1
    with pytest.raises(AstadError, match="no class lorry"):
        evaluate(always_road, half_road, ["lorry"])
    with pytest.raises(AstadError, match="no labelled pixel"):
        evaluate(always_road, half_road, ["road", "sky", "car"])


def test_labels_with_other_classes_are_refused(always_road, half_road):
    reordered = replace(always_road, classes=replace(CITYSCAPES, names=CITYSCAPES.names[::-1]))
    with pytest.raises(AstadError, match="are not those of the segmenter"):
        evaluate(reordered, half_road)


def test_segment_gives_the_best_class_of_the_networks_own_logits():
    recipe = replace(TINY, short_side=0)
    segmenter = Segmenter(build_network(recipe, 19).train(), recipe, CITYSCAPES)
    segmenter.network.decoder.aspp.eval()  # Batch statistics elsewhere make an untrained network's answer vary.
    image = torch.from_numpy(block_frame(0)[0]).permute(2, 0, 1) / 255
    expected = segmenter.network(image[None])[0].argmax(0)
    assert len(expected.unique()) > 4
    assert (segmenter.segment(image) == expected).float().mean() > 0.999


@pytest.mark.parametrize(
    ("details", "message"),
    [
        ({}, "not a usable segmenter"),
        ({"kind": "segmenter", "version": 99}, "version 99"),
        ({"kind": "segmenter", "version": 1, "recipe": {"model": "other"}}, "does not hold the network"),
    ],
)
def test_a_foreign_checkpoint_is_refused(tmp_path, details, message):
    save_file({"weight": torch.zeros(1)}, tmp_path / "model.safetensors", {"astad": json.dumps(details)})
    with pytest.raises(AstadError, match=message):
        load_segmenter(tmp_path / "model.safetensors")


def test_a_pickle_is_refused(tmp_path):
    torch.save({"weight": torch.zeros(1)}, tmp_path / "model.pt")
    with pytest.raises(AstadError, match="not a usable segmenter"):
        load_segmenter(tmp_path / "model.pt")


def test_lpips_pairs_frames_by_name(tmp_path, monkeypatch):
    """With an untrained AlexNet standing in, so that nothing is downloaded."""
    import torchvision

    alexnet = torchvision.models.alexnet
    monkeypatch.setattr(torchvision.models, "alexnet", lambda weights: alexnet(weights=None))
    source, restyled = block_dataset(tmp_path / "source", [0, 1, 2]), block_dataset(tmp_path / "restyled", [0, 5])
    distances = lpips(source, restyled, torch.device("cpu"))
    assert distances["frame0"] == 0 < distances["frame1"]
    with pytest.raises(AstadError, match="has no frame frame2"):
        lpips(restyled, source, torch.device("cpu"))
