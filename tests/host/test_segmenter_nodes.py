"""Training, segmenting, scoring and the pilot, through a real ComfyUI server."""

import json
import shutil
from dataclasses import asdict

import pytest
from support.training import TINY, TINY_OPTIONS, block_dataset, block_frame, write_frames

from astad_core.cli.main import main
from astad_core.errors import AstadError
from astad_core.prior.bank import save_bank
from astad_core.prior.encoder import load_encoder
from astad_core.prior.learning import learn_bank
from astad_core.segment.scoring import evaluate
from astad_core.segment.segmenter import load_segmenter
from astad_core.server.client import NodeError


def node(kind, **inputs):
    return {"class_type": f"ASTAD{kind}", "inputs": inputs}


@pytest.fixture(scope="module")
def frames(server):
    return write_frames(server.readable / "blocks", [*map(block_frame, range(3)), block_frame(3, (45, 67))])


def opened(frames):
    return {"open": node("OpenDataset", folder=str(frames.root), label_format="trainids", table="")}


def training(frames, folder, **settings):
    train = node("TrainSegmenter", dataset=["open", 0], folder=str(folder), **asdict(TINY) | settings)
    return opened(frames) | {"segmenter": train}


def scoring(frames):
    return opened(frames) | {
        "load": node("LoadFrames", dataset=["open", 0], chunk=0, count=4, names=""),
        "segment": node("Segment", segmenter=["segmenter", 0], image=["load", 0]),
        "score": node("ScoreLabels", predicted=["segment", 0], truth=["load", 1]),
        "show": {"class_type": "PreviewImage", "inputs": {"images": ["segment", 1]}},
    }


def test_trained_and_loaded_segmenters_score_as_the_core_does(server, frames):
    folder, steps = server.writable / "trained", []
    graph = training(frames, folder, second_dataset=["open", 0]) | scoring(frames)
    outputs = server.client.wait(
        server.client.submit(graph), lambda name, done, total: steps.append((name, done, total))
    )
    assert ("segmenter", 4, 4) in steps
    assert len(outputs["show"]["images"]) == 4
    assert len(json.loads((folder / "run.json").read_text())["files"]) == 2

    expected = [evaluate(load_segmenter(folder / "model.safetensors"), frames).table()]
    assert outputs["score"]["text"] == expected
    loaded = server.run({"segmenter": node("LoadSegmenter", path=str(folder))} | scoring(frames))
    assert loaded["score"]["text"] == expected


def test_cancelling_keeps_the_steps_and_queueing_again_resumes(server, frames):
    folder, resumed = server.writable / "cancelled", []
    graph = training(frames, folder, steps=20)
    prompt = server.client.submit(graph)

    def cancel(_name, done, _total):
        if done:
            server.client.request("POST", "/interrupt", json={"prompt_id": prompt})

    with pytest.raises(AstadError, match="cancelled"):
        server.client.wait(prompt, cancel)
    assert (folder / "resume.safetensors").exists()
    server.client.wait(server.client.submit(graph), lambda _name, done, _total: resumed.append(done))
    assert min(resumed) > 0
    assert (folder / "model.safetensors").exists()


def test_paths_stay_inside_the_allowed_folders(server, frames, tmp_path):
    linked = server.writable / "linked"
    linked.mkdir()
    (tmp_path / "private").write_text("kept")
    (linked / "model.safetensors").symlink_to(tmp_path / "private")
    graphs = [training(frames, folder) for folder in (tmp_path, "../run", server.readable / "run", linked)]
    graphs += [{"segmenter": node("LoadSegmenter", path=str(path))} | scoring(frames) for path in (tmp_path, linked)]
    for graph in graphs:
        with pytest.raises(NodeError, match="leads outside"):
            server.run(graph)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_the_pilot_runs_resumes_and_leaves_its_reference_out(server, frames, tmp_path):
    real = [block_dataset(tmp_path / name, seeds).root for name, seeds in (("town", [5, 6]), ("village", [7]))]
    photo, output = shutil.copy(real[0] / "images" / "frame1.png", tmp_path / "look.png"), server.writable / "pilot"
    bank = server.readable / "pilot-bank.safetensors"  # A small one: the default takes a minute on a CPU.
    save_bank(learn_bank(load_encoder("facebook/dinov2-small"), frames, 1), bank)
    words = ["pilot", frames.root, "--label-format=trainids", "--real", *real, "--real-formats=trainids", "-o", output]
    words += ["--reference", photo, "--method=color", "--server", server.client.url, "--frames=3", "--seeds=1"]
    words += [option for option in TINY_OPTIONS if not option.startswith("--steps")]
    words += ["--train-steps=1", "--bank", bank]
    assert main(list(map(str, words))) == 0

    results = json.loads((output / "results.json").read_text())
    assert [(part["frames"], part["references"]) for part in results["real"]] == [
        (["frame0"], ["frame1"]),
        (["frame0"], []),
    ]
    runs = {path.parent.name: json.loads(path.read_text()) for path in output.glob("runs/*/run.json")}
    assert len(runs) == 4
    for name, run in runs.items():
        assert list(run["files"][0]["frames"]) == results["frames"]
        assert run["sources"] == [str(output / "restyled" if "restyled" in name else frames.root)]
        assert (run["losses"][0]["style_consistency"] > 0) == ("shade" in name)

    shutil.rmtree(output / "runs" / "restyled+shade-seed0")
    kept = {path: path.stat().st_mtime_ns for path in output.glob("runs/*/[!.]*")}
    assert main(list(map(str, words))) == 0
    assert {path: path.stat().st_mtime_ns for path in kept} == kept
    assert json.loads((output / "results.json").read_text()) == results
    assert "One seed shows no spread" in (output / "report.html").read_text(encoding="utf-8")
