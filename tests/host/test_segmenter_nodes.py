"""Training, segmenting and scoring, through a real ComfyUI server."""

import json
import shutil
from dataclasses import asdict

import pytest
from support.training import TINY, block_dataset, block_frame, write_frames

from astad_core.errors import AstadError
from astad_core.segment.recipe import VERSION_1_SETTINGS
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
        if done and _total == 20:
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
    graphs += [training(frames, server.writable / "run", **{name: str(tmp_path)}) for name in ("photos", "teacher")]
    graphs += [{"segmenter": node("LoadSegmenter", path=str(path))} | scoring(frames) for path in (tmp_path, linked)]
    for graph in graphs:
        with pytest.raises(NodeError, match="leads outside"):
            server.run(graph)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_a_deleted_run_is_trained_again_and_the_node_says_where_it_is(server, frames):
    folder = server.writable / "deleted"
    graph = training(frames, folder, steps=1)
    for name in ("photo_share", *VERSION_1_SETTINGS):  # As a workflow from before them has it
        del graph["segmenter"]["inputs"][name]
    for _ in range(2):
        assert str(folder / "model.safetensors") in server.run(graph)["segmenter"]["text"][0]
    shutil.rmtree(folder)
    server.run(graph)
    assert (folder / "model.safetensors").exists()


def test_the_node_learns_from_photos_that_a_teacher_labels(server, frames):
    server.run(training(frames, server.writable / "teacher", steps=1))
    inputs = {"photos": str(frames.root / "images"), "teacher": str(server.writable / "teacher")}
    outputs = server.run(training(frames, server.writable / "student", steps=1, **inputs))
    assert "4 frames and 4 photos" in outputs["segmenter"]["text"][0]


def test_the_score_names_unreadable_photos(server, frames):
    damaged = block_dataset(server.readable / "one-damaged")
    damaged.frames[1].image.write_bytes(b"damaged")
    graph = training(frames, server.writable / "scorer", steps=1)
    server.run(graph)
    graph = {"segmenter": node("LoadSegmenter", path=str(server.writable / "scorer"))} | scoring(damaged)
    (table,) = server.run(graph)["score"]["text"]
    assert "Left out as unreadable (1)" in table and "frame1" in table
