"""Whole training runs."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support.training import TINY, TINY_OPTIONS, block_dataset, block_frame, split_dataset, write_frames

from astad_core.cli.main import main
from astad_core.errors import AstadError
from astad_core.segment import extra, trainer
from astad_core.segment.networks import starting_network
from astad_core.segment.recipe import PRESETS, STANDING_DEPARTURES, VERSION_1_SETTINGS
from astad_core.segment.runs import RunFolder
from astad_core.segment.scoring import evaluate
from astad_core.segment.segmenter import load_segmenter
from astad_core.segment.training import train
from astad_core.storage import TensorFile

CPU = torch.device("cpu")


class Cancelled(BaseException):
    pass


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return block_dataset(tmp_path_factory.mktemp("blocks"))


@pytest.fixture(scope="module")
def finished(dataset, tmp_path_factory):
    return train([dataset], TINY, tmp_path_factory.mktemp("run"), device=CPU)


def arguments(dataset, folder, *options):
    return ["train", str(dataset.root), "--label-format=trainids", "-o", str(folder), *TINY_OPTIONS, *options]


def start(words, **environment):
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", **environment}
    return subprocess.Popen([sys.executable, "-m", "astad_core", *words], env=environment)


def test_it_learns(dataset, tmp_path):
    recipe = replace(TINY, steps=40, batch_size=4, learning_rate=3e-3, retrospection_weight=0.0)
    assert evaluate(load_segmenter(train([dataset], recipe, tmp_path, device=CPU)), dataset).accuracy > 0.75


def test_a_cancelled_run_resumes_where_it_stopped_and_ends_the_same(dataset, finished, tmp_path):
    def cancel(progress):
        if progress.done == 3:
            raise Cancelled

    with pytest.raises(Cancelled):
        train([dataset], TINY, tmp_path, device=CPU, on_progress=cancel)
    seen = []
    resumed = train([dataset], TINY, tmp_path, device=CPU, on_progress=seen.append)
    assert [progress.done for progress in seen] == [4]
    assert resumed.read_bytes() == finished.read_bytes()
    assert not (tmp_path / "resume.safetensors").exists()


def test_a_killed_run_resumes_to_the_same_weights(dataset, tmp_path):
    options = ["--optimizer=sgd", "--steps=8", "--basis-epochs=1"]
    process = start(arguments(dataset, tmp_path / "killed", *options, "--save-every=0"))
    while process.poll() is None and not (tmp_path / "killed" / "resume.safetensors").exists():
        time.sleep(0.02)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert not (tmp_path / "killed" / "model.safetensors").exists()
    runs = [start(arguments(dataset, tmp_path / name, *options)) for name in ("killed", "whole")]
    assert [run.wait() for run in runs] == [0, 0]
    resumed, whole = ((tmp_path / name / "model.safetensors").read_bytes() for name in ("killed", "whole"))
    assert resumed == whole


def test_two_processes_train_as_one(tmp_path):
    # The processes' crops differ in how many labels and things they hold, and one frame has neither.
    blank = block_frame(0)[0], np.zeros((40, 56), np.uint8)
    dataset = write_frames(tmp_path / "frames", [*map(block_frame, (1, 7, 11, 4)), blank])
    recipe = replace(TINY, optimizer="sgd", steps=3, batch_size=4, learning_rate=1e-5)
    options = ["--optimizer=sgd", "--steps=3", "--batch-size=4", "--learning-rate=1e-5", "--basis-epochs=1"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    words = arguments(dataset, tmp_path / "two", *options, "--precision=float32")
    pair = [start(words, RANK=rank, LOCAL_RANK=rank, LOCAL_WORLD_SIZE="2", **group) for rank in "01"]
    try:
        one = load_file(train([dataset], recipe, tmp_path / "one", device=CPU, precision="float32"))
        assert [process.wait(timeout=300) for process in pair] == [0, 0]
    finally:
        for process in pair:
            process.kill()

    two, network = load_file(tmp_path / "two" / "model.safetensors"), starting_network(recipe, 19)
    assert json.loads((tmp_path / "two" / "run.json").read_text())["processes"] == 2
    for part in (dict(network.named_parameters()), dict(network.named_buffers())):
        first, single, double = (torch.cat([w[name].detach().flatten() for name in part]) for w in (part, one, two))
        assert (double - single).norm() < 0.02 * (single - first).norm()


def test_the_basis_is_selected_every_three_epochs_from_every_frame(dataset, tmp_path, monkeypatch):
    now, selections, choose = [0], [], trainer.farthest_points

    def noting(styles, count):
        selections.append((now[-1], tuple(styles.shape), count))
        return choose(styles, count)

    monkeypatch.setattr(trainer, "farthest_points", noting)
    recipe = replace(TINY, steps=7, batch_size=4, basis_epochs=PRESETS["paper"].basis_epochs)
    train([dataset], recipe, tmp_path, device=CPU, on_progress=lambda progress: now.append(progress.done))
    assert selections == [(step, (4, 128), 64) for step in (0, 3, 6)]


def test_kept_statistics_outlast_selecting_the_basis(dataset, tmp_path):
    weights = load_file(train([dataset], replace(TINY, steps=1, keep_statistics=True), tmp_path, device=CPU))
    moved = {name.split(".")[0] for name, value in weights.items() if name.endswith("running_mean") and value.any()}
    assert moved == {"decoder"}


def test_mixed_precision_stays_close(dataset, tmp_path):
    losses = []
    for precision in ("float32", "bfloat16"):
        train([dataset], replace(TINY, steps=1, batch_size=4), tmp_path / precision, device=CPU, precision=precision)
        losses.append(json.loads((tmp_path / precision / "run.json").read_text())["losses"][0])
    assert losses[0] != losses[1]
    assert losses[1] == pytest.approx(losses[0], rel=0.15)


def test_the_record_lists_the_files_and_the_departures_from_the_paper(finished):
    record = json.loads(finished.with_name("run.json").read_text())
    assert list(record["files"][0]["frames"]) == ["frame0", "frame1", "frame2", "frame3"]
    assert "steps 4 (paper: 40000)" in record["departures_from_paper"]
    assert PRESETS["paper"].departures() == list(STANDING_DEPARTURES)


def test_another_run_never_mixes_into_a_folder(dataset, finished, tmp_path):
    before = finished.read_bytes()
    assert train([dataset], TINY, finished.parent, device=CPU) == finished
    with pytest.raises(AstadError, match="`steps` was 4"):
        train([dataset], replace(TINY, steps=5), finished.parent, device=CPU)
    with pytest.raises(AstadError, match="frames or their label format differ"):
        train([block_dataset(tmp_path, range(1, 5))], TINY, finished.parent, device=CPU)
    assert finished.read_bytes() == before


def test_held_out_frames_are_not_trained_on_and_the_validation_split_is_scored(tmp_path, capsys):
    dataset = split_dataset(tmp_path / "frames")
    assert main(arguments(dataset, tmp_path / "run", "--steps=1")) == 0
    record, printed = json.loads((tmp_path / "run" / "run.json").read_text()), capsys.readouterr().out
    assert list(record["files"][0]["frames"]) == ["train/frame0", "train/frame1"]
    (validation,) = record["validation"]
    assert list(validation["files"]["frames"]) == ["val/frame2"]
    for text in ("2 frames (the train split of 4)", f"mIoU {validation['mean_iou']:.3f}", "run/model.safetensors"):
        assert text in printed


def test_a_run_of_version_1_resumes_as_it_began_and_its_model_opens(dataset, tmp_path):
    def cancel(progress):
        if progress.done == 2:
            raise Cancelled

    def as_version_1(path, kind):
        tensors, details = TensorFile(kind, 2, "").load(path)
        del details["version"]
        if "recipe" in details:
            details["recipe"] = old_settings
        TensorFile(kind, 1, "").save(path, {k: v for k, v in tensors.items() if not k.startswith("shares/")}, details)

    old, run = replace(TINY, **VERSION_1_SETTINGS), RunFolder(tmp_path / "old")
    old_settings = {name: getattr(old, name) for name in list(asdict(old))[:14]}
    with pytest.raises(Cancelled):
        train([dataset], old, run.root, device=CPU, on_progress=cancel)
    as_version_1(run.state, "training state")
    files = json.loads(run.record.read_text())["files"]
    run.record.write_text(json.dumps({"version": 1, "recipe": old_settings, "sources": [], "files": files}))

    with pytest.raises(AstadError, match="`decoder` was light"):
        train([dataset], replace(TINY, decoder="full"), run.root, device=CPU)
    train([dataset], TINY, run.root, device=CPU)
    assert run.model.read_bytes() == train([dataset], old, tmp_path / "whole", device=CPU).read_bytes()
    as_version_1(run.model, "segmenter")
    assert load_segmenter(run.root).recipe == old


def test_a_truncated_model_is_not_taken_for_a_finished_run(dataset, finished, tmp_path):
    model = shutil.copytree(finished.parent, tmp_path / "run") / finished.name
    os.truncate(model, model.stat().st_size - 1)
    with pytest.raises(AstadError, match="delete it and train again"):
        train([dataset], TINY, model.parent, device=CPU)


def test_a_damaged_frame_stops_the_run_before_its_first_step(tmp_path):
    dataset, seen = block_dataset(tmp_path / "frames"), []
    dataset.frames[2].image.write_bytes(b"not a picture")
    with pytest.raises(AstadError, match="frame2"):
        train([dataset], TINY, tmp_path / "run", device=CPU, on_progress=seen.append)
    assert {progress.done for progress in seen} == {0}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--batch-size=1", "--batch-size is 1"),
        ("--learning-rate=nan", "--learning-rate is nan"),
        ("--crop-size=64 --short-side=48", "would not fit"),
        ("--label-formats trainids trainids", "2 label formats were given for 1"),
        ("--model=frozen-dinov2-base", "no use for --steps"),
        ("--teacher=run", "Give --photos too"),
        ("--photo-share=0.5", "needs --photos"),
        ("--model=segformer-b0 --decoder=full", "Only DeepLab"),
        ("--weights=.", "Could not load the backbone"),
    ],
)
def test_bad_options_are_named(dataset, tmp_path, capsys, option, message):
    assert main(arguments(dataset, tmp_path, *option.split())) == 1
    assert message in capsys.readouterr().err


def test_what_the_nodes_import_needs_no_optional_library():
    optional = {package.replace("-", "_") for package in extra.TRAIN_PACKAGES}
    code = "import sys, astad_core.segment.training, astad_core.segment.scoring; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert optional.isdisjoint(imported)


def test_without_the_extra_it_says_what_to_install(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(extra, "TRAIN_PACKAGES", ("timm", "not-installed"))
    with pytest.raises(AstadError, match=r"pip install not-installed$"):
        train([dataset], TINY, tmp_path)
