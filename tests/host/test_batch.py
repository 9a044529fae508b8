"""Datasets through ComfyUI: `astad batch` on a shared server, and plain prompts."""

import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.datasets import ENCODER, contents, manifest_of, write_dataset, write_photos

from astad_core import Restyle
from astad_core.cli.main import main
from astad_core.errors import AstadError
from astad_core.files import file_hash
from astad_core.images import read_image, write_png
from astad_core.jobs.graph import only_node, set_inputs, upstream
from astad_core.labels.dataset import open_dataset
from astad_core.scenes import street_scene
from astad_core.seeds import named_seed
from astad_core.server.client import Client, NodeError
from astad_core.server.workflows import shipped_workflow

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


def said_by(server, graph):
    return "\n".join(text for shown in server.run(graph).values() for text in shown.get("text", ()))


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
    assert len(manifest["settings"]["CheckpointLoaderSimple.ckpt_name"]["hashes"][0]) == 64
    assert "float" in manifest["settings"]["precision"]


def own_graph(source, output):
    graph = shipped_workflow("dataset-batch-color")
    set_inputs(graph, "ASTADOpenDataset", folder=str(source))
    set_inputs(graph, "ASTADBuildBank", frames=1, encoder=ENCODER)
    set_inputs(graph, "ASTADLoadPhotos", path="photos/dusk.png")
    set_inputs(graph, "ASTADSaveDataset", folder=str(output))
    return upstream(graph, only_node(graph, "ASTADSaveDataset"))


def test_plain_prompts_and_a_users_graph_give_the_same_dataset(astad, server, folders, photos, tmp_path):
    source, output = folders
    write_dataset(source, NAMES)
    graph = own_graph(source, output / "prompts")
    for chunk in (0, 0, 1):
        assert not (output / "prompts/report.html").exists()
        set_inputs(graph, "ASTADLoadFrames", chunk=chunk, count=3)
        said = said_by(server, graph)
    assert "1 restyled, 0 done before, 0 failed.\nThe whole job: 4 done, 0 failed, 0 missing, 0 left out." in said
    assert manifest_of(output / "prompts")["settings"]["photos"]["hashes"] == [file_hash(photos / "dusk.png")]

    (tmp_path / "mine.json").write_text(json.dumps(graph), "utf-8-sig")
    command = ("batch", source, "--workflow", tmp_path / "mine.json", "-o", output / "command")
    assert "has no ASTADSampler node" in astad(*command, "--method", "astad")[1]
    assert astad(*command)[0] == 0
    assert (output / "command/bank.safetensors").exists()
    assert all(
        np.abs(a - b).max() <= 1
        for a, b in zip(*(images(output / n).values() for n in ("prompts", "command")), strict=True)
    )


def test_the_page_the_command_and_python_give_the_same_pixels_and_resume_each_other(server, folders, photos, bank):
    source, output = folders
    write_dataset(source, [*NAMES, "two\nlines"])
    graph = own_graph(source, output / "page")
    graph["bank"] = {"class_type": "ASTADLoadBank", "inputs": {"path": bank.name}}
    set_inputs(graph, "ASTADDinoPriorExtractor", bank=["bank", 0])
    set_inputs(graph, "ASTADLoadPhotos", path="photos")
    server.run(graph)
    command = ["batch", str(source), "--reference", str(photos), "--bank", str(bank), "--method", "color", "-o"]
    assert main([*command, str(output / "here")]) == 0
    assert main([*command, str(output / "served"), "--server", server.client.url]) == 0
    assert contents(output / "here") == contents(output / "page") == contents(output / "served")
    image, _ = Restyle(photos, bank, label_format="trainids")(source / "images/a.png", source / "labels/a.png", "a")
    assert np.array_equal(image, read_image(output / "page/images/a.png"))

    (output / "page/images/a.png").unlink()
    assert main([*command, str(output / "page")]) == 0
    (output / "here/images/a.png").unlink()
    set_inputs(graph, "ASTADSaveDataset", folder=str(output / "here"))
    assert "1 restyled, 4 done before" in said_by(server, graph)
    assert contents(output / "here") == contents(output / "page") == contents(output / "served")


@pytest.mark.parametrize("with_bank", [False, True])
def test_comfyui_mirrors_variants_of_an_unlabelled_clip_as_this_process_does(astad, folders, photos, bank, with_bank):
    source, output = folders
    rgb = street_scene(3, "day", 224, 96)[0]
    for index in range(3):
        write_png(source / f"{index}.png", rgb[:, 2 * index :][:, :192])
        (source / f"{index}.xml").write_text("<annotation/>")
    command = ["batch", source, "--reference", photos, "--method", "color", "--mirror", "--variants", 2]
    command += ["--bank", bank] * with_bank
    assert astad(*command, "-o", output / "served")[0] == 0
    assert main([*map(str, command), "-o", str(output / "here")]) == 0
    assert contents(output / "served") == contents(output / "here")
    assert contents(output / "served/look-2").keys() == contents(source).keys()


def test_the_page_checks_labels_against_their_pictures(server, folders, photos):
    source, output = folders
    write_dataset(source, NAMES)
    for path in (source / "labels").rglob("*.png"):
        write_png(path, np.array(Image.open(path))[::-1])
    graph = own_graph(source, output)
    set_inputs(graph, "ASTADOpenDataset", label_format="trainids")
    with pytest.raises(NodeError, match="set `trust_labels`"):
        server.run(graph)
    set_inputs(graph, "ASTADSaveDataset", trust_labels=True)
    assert "4 done" in said_by(server, graph)


def test_the_commands_leave_nothing_in_the_servers_input_folder(batch, server):
    assert batch()[0] == 0
    settings = server.client.request("GET", "/system_stats").json()["system"]["argv"]
    base = Path(settings[settings.index("--base-directory") + 1])
    assert list((base / "temp/astad").iterdir())
    assert not (base / "input/astad").exists()


def test_the_pages_cache_does_not_keep_a_bank_whose_labels_were_corrected(server, folders, photos):
    source, output = folders
    write_dataset(source, NAMES)
    server.run(own_graph(source, output / "fresh"))
    right = (source / "labels/a.png").read_bytes()
    write_png(source / "labels/a.png", np.array(Image.open(source / "labels/a.png")).clip(1))
    graph = own_graph(source, output / "corrected")
    set_inputs(graph, "ASTADBuildBank", keep_as=str(output / "corrected/bank.safetensors"))
    server.run(graph)
    assert contents(output / "corrected/images")["z&<b>c.png"] != contents(output / "fresh/images")["z&<b>c.png"]
    (source / "labels/a.png").write_bytes(right)  # In place, which leaves the folder's date as it was
    server.run(graph)
    assert contents(output / "corrected/images") == contents(output / "fresh/images")


def test_a_job_keeps_its_bank_when_frames_are_added_and_refuses_another(server, folders, photos):
    source, output = folders
    write_dataset(source, NAMES)
    server.run(own_graph(source, output / "undisturbed"))
    graph = own_graph(source, output / "job")
    set_inputs(graph, "ASTADLoadFrames", count=2)
    server.run(graph)
    write_dataset(source, ["0"], size=(160, 120))  # It is now the frame that a new bank would be learnt from.

    other = own_graph(source, output / "other")
    set_inputs(other, "ASTADBuildBank", keep_as=str(output / "other.safetensors"))
    server.run(other)
    set_inputs(other, "ASTADSaveDataset", folder=str(output / "job"))
    with pytest.raises(NodeError, match="made with another bank"):
        server.run(other)

    assert "5 done" in said_by(server, own_graph(source, output / "job"))
    assert contents(output / "undisturbed/images").items() < contents(output / "job/images").items()


def test_the_last_chunk_counts_the_chunks_that_were_never_run(server, folders, photos):
    source, output = folders
    write_dataset(source, NAMES)
    graph = own_graph(source, output)
    set_inputs(graph, "ASTADLoadFrames", chunk=1, count=3)
    assert "1 done, 0 failed, 3 missing, 0 left out.\nMissing: a:" in said_by(server, graph)
    set_inputs(graph, "ASTADLoadFrames", chunk=0, names="a")
    assert "2 done, 0 failed, 0 missing, 2 left out." in said_by(server, graph)
    assert (output / "report.html").exists()


def test_waiting_ends_when_the_prompt_is_cleared_from_the_queue(server):
    def scenes(seed):
        inputs = {"seed": seed, "light": "day", "width": 2048, "height": 1024, "count": 32}
        preview = {"class_type": "PreviewImage", "inputs": {"images": ["1", 0]}}
        return {"1": {"class_type": "ASTADStreetScene", "inputs": inputs}, "2": preview}

    with Client(server.client.url) as someone_else:
        someone_else.submit(scenes(1))
        ours = server.client.submit(scenes(2))
        threading.Timer(0.5, someone_else.request, ("POST", "/queue"), {"json": {"clear": True}}).start()
        with pytest.raises(AstadError, match="cleared from ComfyUI's queue"):
            server.client.wait(ours)


def spoiling_workflow(source, output, path, **spoil):
    graph = own_graph(source, output)
    save = graph[only_node(graph, "ASTADSaveDataset")]["inputs"]
    inputs = {"images": save["images"], "labels": save["labels"], "blacken": ""} | spoil
    graph["spoil"], save["images"] = {"class_type": "SpoilFrames", "inputs": inputs}, ["spoil", 0]
    path.write_text(json.dumps(graph))
    return path


def test_a_whole_chunk_of_bad_frames_does_not_stop_the_job_but_bad_settings_do(astad, folders, photos, bank, tmp_path):
    source, output = folders
    write_dataset(source, ["bad 1", "bad 2", "good 1", "good 2"])

    def run(crash_on, into):
        workflow = spoiling_workflow(source, output, tmp_path / "graph.json", crash_on=crash_on)
        return astad("batch", source, "--workflow", workflow, "--bank", bank, "--chunk", 2, "-o", output / into)

    for _ in range(2):
        assert "2 done, 2 failed, 0 missing" in run("bad", "some")[1]
    assert run(" ", "all")[1].endswith("astad batch: SpoilFrames: spoilt\n")


def test_a_frame_that_breaks_a_node_or_comes_out_black_fails_alone(astad, batch, folders, photos, bank, tmp_path):
    source, output = folders
    workflow = spoiling_workflow(source, output, tmp_path / "graph.json", crash_on=NAMES[1], blacken=NAMES[2])
    options = ("--workflow", workflow, "--bank", bank, "--chunk", 2)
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

    (source / "album").mkdir()
    (source / "album/stolen.png").symlink_to(outside / "images/secret.png")
    graph = own_graph(source, output / "album")
    set_inputs(graph, "ASTADLoadPhotos", path=str(source / "album"))
    with pytest.raises(NodeError, match="outside the folders"):
        server.run(graph)
    shutil.rmtree(source / "album")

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
