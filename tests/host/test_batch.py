"""Datasets through `astad batch` and through plain prompts, on a shared server."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from support.datasets import ENCODER, contents, manifest_of, write_dataset, write_photos

from astad_core.files import file_hash
from astad_core.images import read_image, write_png
from astad_core.jobs.graph import set_inputs
from astad_core.labels.dataset import open_dataset
from astad_core.seeds import named_seed
from astad_core.server.client import NodeError
from astad_core.server.workflows import only_node, shipped_workflow

NAMES = ["a", "town 1/b", "town 1/größe.v2", "z&<b>c"]


@pytest.fixture(scope="module")
def photos(server):
    return write_photos(server.readable / "photos", "dusk", "night")


@pytest.fixture
def batch(astad, folders, photos, bank):
    source, output = folders
    write_dataset(source, NAMES)

    def run(*options, into=output):
        return astad("batch", source, "--reference", photos, "--bank", bank, "--method", "color", "-o", into, *options)

    return run


def images(folder):
    return {name: read_image(folder / "images" / f"{name}.png").astype(int) for name in NAMES}


def test_the_output_is_a_dataset_with_the_same_names_sizes_and_labels(batch, folders):
    source, output = folders
    write_dataset(source, ["other size"], size=(131, 77))
    (source / "images" / "Thumbs.db").write_bytes(b"junk")
    before = contents(source)
    assert batch()[0] == 0
    original, restyled = open_dataset(source), open_dataset(output)
    assert [frame.name for frame in restyled.frames] == sorted([*NAMES, "other size"])
    for old, new in zip(original.frames, restyled.frames, strict=True):
        (old_rgb, old_ids), (new_rgb, new_ids) = original.read(old), restyled.read(new)
        assert np.array_equal(old_ids, new_ids)
        assert new_rgb.mean() < 0.8 * old_rgb.mean()
        with Image.open(new.label) as stored:
            assert stored.mode == "L"
            assert set(np.unique(stored)) <= {*range(19), 255}
    assert contents(source) == before

    manifest = manifest_of(output)
    assert manifest["version"] == 1
    assert manifest["frames"]["a"]["inputs"]["sha256"] == [before["images/a.png"], before["labels/a.png"]]
    assert 0.8 < manifest["frames"]["a"]["fidelity"] <= 1
    assert len(manifest["settings"]["ASTADLoadPhotos.path"]["sha256"]) == 2
    report = (output / "report.html").read_text("utf-8")
    assert "z&amp;&lt;b&gt;c" in report
    assert "<b>c" not in report


@pytest.mark.parametrize("combination", ["one_per_frame", "hallucinate"])
def test_the_chunk_size_changes_a_frame_only_by_rounding(batch, folders, combination):
    _, output = folders
    for size in (1, 3):
        assert batch("--chunk", size, "--combine", combination, into=output / str(size))[0] == 0
    one, three = images(output / "1"), images(output / "3")
    assert all(np.abs(one[name] - three[name]).max() <= 1 for name in NAMES)
    assert manifest_of(output / "1")["settings"] == manifest_of(output / "3")["settings"]


def test_bad_frames_are_recorded_and_skipped_and_a_rerun_picks_up_repairs(batch, folders):
    source, output = folders
    write_dataset(source, ["cut", "black", "huge"])
    intact = (source / "images/cut.png").read_bytes()
    (source / "images/cut.png").write_bytes(intact[:900])
    write_png(source / "labels/black.png", np.full((10, 10), 255, np.uint8))
    Image.new("1", (9000, 9000)).save(source / "images/huge.png")

    status, said = batch("--chunk", 1)
    failures = manifest_of(output)["failures"]
    assert (status, "3 failed" in said) == (1, True)
    assert "not a readable image" in failures["cut"]
    assert "10×10" in failures["black"]
    assert "64 megapixels" in failures["huge"]
    assert sorted(manifest_of(output)["frames"]) == sorted(NAMES)

    (source / "images/cut.png").write_bytes(intact)
    written = (output / "images/a.png").stat().st_mtime_ns
    batch()
    assert sorted(manifest_of(output)["failures"]) == ["black", "huge"]
    assert (output / "images/a.png").stat().st_mtime_ns == written


def test_a_rerun_redoes_changed_sources_and_deleted_outputs(batch, folders):
    source, output = folders
    batch()
    before = contents(output)
    (output / "labels/a.png").unlink()
    assert batch()[0] == 0
    assert contents(output) == before
    for kind in ("images", "labels"):
        shutil.copy(source / kind / "town 1/b.png", source / kind / "a.png")
    batch()
    assert contents(output)["images/a.png"] == before["images/town 1/b.png"]


def test_changed_settings_and_foreign_folders_are_refused_and_nothing_is_touched(batch, folders, photos):
    source, output = folders
    batch()
    before = contents(output) | contents(source)
    refusals = {
        "strength was 1.0, now 0.5": batch("--strength", 0.5),
        "ASTADLoadPhotos": batch("--reference", photos / "dusk.png"),
        "lies in the dataset": batch(into=source),
        "did not write": batch(into=output / "images"),
    }
    for message, (status, said) in refusals.items():
        assert (status, message in said) == (1, True), said
    assert contents(output) | contents(source) == before


def test_a_mistake_in_the_settings_stops_the_job_and_does_not_claim_the_folder(batch):
    status, said = batch("--class-strengths", "skyy: 1")
    assert (status, "no class 'skyy'" in said) == (1, True)
    assert batch()[0] == 0


def test_the_full_method_records_the_checkpoint_and_seeds(batch, folders, server):
    source, output = folders
    for name in NAMES[2:]:
        (source / "images" / f"{name}.png").unlink()
    options = ("--method", "astad", "--checkpoint", server.checkpoint, "--steps", 4, "--megapixels", 0.01, "--seed", 9)
    assert batch(*options, "--max-photos", 1)[0] == 0
    manifest = manifest_of(output)
    assert {name: frame["seed"] for name, frame in manifest["frames"].items()} == {
        n: named_seed(9, n) for n in NAMES[:2]
    }
    assert len(manifest["settings"]["CheckpointLoaderSimple.ckpt_name"]["sha256"][0]) == 64


def own_graph(source, output):
    graph = shipped_workflow("dataset-batch-color")
    set_inputs(graph, "ASTADOpenDataset", folder=source.name)
    set_inputs(graph, "ASTADBuildBank", frames=1, encoder=ENCODER)
    set_inputs(graph, "ASTADLoadPhotos", path="photos/dusk.png")
    set_inputs(graph, "ASTADSaveDataset", folder=str(output))
    return graph


def test_plain_prompts_and_a_users_graph_give_the_same_dataset(astad, server, folders, photos, tmp_path):
    source, output = folders
    write_dataset(source, NAMES)
    graph = own_graph(source, output / "prompts")
    for chunk in (0, 0, 1):
        assert not (output / "prompts/report.html").exists()
        set_inputs(graph, "ASTADLoadFrames", chunk=chunk, count=3)
        said = [text for shown in server.run(graph).values() for text in shown["text"]]
    assert "1 frames restyled." in said
    assert manifest_of(output / "prompts")["settings"]["ASTADLoadPhotos.path"]["sha256"] == [
        file_hash(photos / "dusk.png")
    ]

    (tmp_path / "mine.json").write_text(json.dumps(graph), "utf-8-sig")
    command = ("batch", source, "--workflow", tmp_path / "mine.json", "-o", output / "command")
    assert "has no ASTADSampler node" in astad(*command, "--method", "astad")[1]
    assert astad(*command)[0] == 0
    assert (output / "command/bank.safetensors").exists()
    assert all(
        np.abs(a - b).max() <= 1
        for a, b in zip(*(images(output / n).values() for n in ("prompts", "command")), strict=True)
    )


def test_a_frame_that_breaks_a_node_or_comes_out_black_fails_alone(astad, batch, folders, photos, bank, tmp_path):
    source, output = folders
    graph = own_graph(source, output)
    save = graph[only_node(graph, "ASTADSaveDataset")]["inputs"]
    graph["spoil"] = {"class_type": "SpoilFrames", "inputs": {"images": save["images"], "labels": save["labels"]}}
    graph["spoil"]["inputs"] |= {"crash_on": NAMES[1], "blacken": NAMES[2]}
    save["images"] = ["spoil", 0]
    (tmp_path / "graph.json").write_text(json.dumps(graph))
    options = ("--workflow", tmp_path / "graph.json", "--bank", bank, "--chunk", 2)
    assert astad("batch", source, *options, "-o", output)[0] == 1
    manifest = manifest_of(output)
    assert sorted(manifest["frames"]) == [NAMES[0], NAMES[3]]
    assert "spoilt" in manifest["failures"][NAMES[1]]
    assert "is black" in manifest["failures"][NAMES[2]]
    assert len(open_dataset(output)) == 2


def test_a_workflow_cannot_reach_outside_the_allowed_folders(server, folders, photos, tmp_path):
    source, output = folders
    write_dataset(source, NAMES)
    outside = write_dataset(tmp_path / "outside", ["secret"])
    (source.parent / f"{source.name}-link").symlink_to(outside)
    output.mkdir()
    (output / "link").symlink_to(tmp_path)
    up = f"../{outside.relative_to(server.readable.parent)}"
    attempts = [("ASTADOpenDataset", {"folder": path}) for path in (str(outside), up, f"{source.name}-link")]
    attempts += [
        ("ASTADLoadPhotos", {"path": f"{up}/images"}),
        ("ASTADOpenDataset", {"table": str(tmp_path / "t.csv")}),
    ]
    attempts += [
        ("ASTADSaveDataset", {"folder": str(path)})
        for path in (tmp_path / "a", output / "link/b", "../c", photos / "d")
    ]
    attempts += [("ASTADBuildBank", {"keep_as": str(tmp_path / "bank.safetensors")})]
    for index, (node, inputs) in enumerate(attempts):
        graph = own_graph(source, output / str(index))
        set_inputs(graph, node, **inputs)
        with pytest.raises(NodeError, match="outside the folders"):
            server.run(graph)
    assert list(tmp_path.iterdir()) == [outside]

    # A link among the frames fails that frame alone, and a link among the outputs is not followed.
    for kind in ("images", "labels"):
        (source / kind / "stolen.png").symlink_to(outside / "images/secret.png" if kind == "images" else "a.png")
    graph = own_graph(source, output / "linked")
    server.run(graph)
    assert "outside the folders" in manifest_of(output / "linked")["failures"]["stolen"]
    shutil.rmtree(output / "linked/images")
    (output / "linked/images").symlink_to(outside)
    with pytest.raises(NodeError, match="outside the folders"):
        server.run(graph)
    assert len(contents(outside)) == 2
