"""One prompt that does a whole dataset, Build Bank alone, and whom a wrong path is blamed on."""

import io
from uuid import uuid4

import numpy as np
import pytest
from PIL import Image
from support.datasets import ENCODER, contents, manifest_of, wait_until, write_dataset, write_photos

from astad_core.jobs.graph import only_node, set_inputs, upstream
from astad_core.prior.bank import load_bank
from astad_core.server.client import NodeError
from astad_core.server.workflows import shipped_workflow

NAMES = list("abcde")


@pytest.fixture
def graph(folders):
    source, output = folders
    write_photos(write_dataset(source / "frames", NAMES).with_name("photos"), "dusk")
    graph = shipped_workflow("dataset-batch-color")
    set_inputs(graph, "ASTADOpenDataset", folder=str(source / "frames"))
    set_inputs(graph, "ASTADLoadFrames", count=2)
    set_inputs(graph, "ASTADBuildBank", frames=1, encoder=ENCODER)
    set_inputs(graph, "ASTADLoadPhotos", path=str(source / "photos"))
    set_inputs(graph, "ASTADSaveDataset", folder=str(output / "whole"), whole_dataset=True)
    return graph


def wait_for_an_empty_queue(server):
    wait_until(lambda: not server.client.request("GET", "/prompt").json()["exec_info"]["queue_remaining"])


def run_to_the_end(server, graph):
    """The history of the prompts that the run left, oldest first."""
    server.client.request("POST", "/history", json={"clear": True})
    server.client.request("POST", "/prompt", json={"prompt": graph})
    wait_for_an_empty_queue(server)
    return list(server.client.request("GET", "/history").json().values())


def test_one_prompt_gives_what_a_prompt_for_each_chunk_gives(server, graph, folders):
    output, save = folders[1], only_node(graph, "ASTADSaveDataset")
    set_inputs(graph, "ASTADLoadFrames", chunk=99)  # As a released graph has it after some runs
    _, last = run_to_the_end(server, graph)
    assert last["outputs"][save]["text"] == ["Finished whole: 5 done, 0 failed, 0 missing, 0 left out."]

    del graph[save]["inputs"]["whole_dataset"]
    set_inputs(graph, "ASTADSaveDataset", folder=str(output / "chunks"))
    for chunk in range(3):
        set_inputs(graph, "ASTADLoadFrames", chunk=chunk)
        assert len(run_to_the_end(server, graph)) == 1
    assert contents(output / "whole/images") == contents(output / "chunks/images")


def test_two_outputs_each_get_the_named_frames(server, graph, folders):
    output, save = folders[1], graph[only_node(graph, "ASTADSaveDataset")]
    graph["second"] = save | {"inputs": save["inputs"] | {"folder": str(output / "second")}}
    set_inputs(graph, "ASTADLoadFrames", count=1, names="e\nb\nc")
    assert len(run_to_the_end(server, graph)) == 3  # The first prompt, and the last of each chain
    assert [list(manifest_of(output / name)["frames"]) for name in ("whole", "second")] == [["b", "c", "e"]] * 2


def test_a_node_that_fails_after_the_next_chunk_was_queued_ends_the_job(server, graph, folders):
    save = graph[only_node(graph, "ASTADSaveDataset")]["inputs"]
    inputs = {"images": save["images"], "labels": save["labels"], "blacken": "", "crash_on": "a"}
    graph["spoil"] = {"class_type": "SpoilFrames", "inputs": inputs}
    graph["invert"] = {"class_type": "ImageInvert", "inputs": {"image": ["spoil", 0]}}
    graph["again"] = {"class_type": "ImageInvert", "inputs": {"image": ["invert", 0]}}
    graph["show"] = {"class_type": "PreviewImage", "inputs": {"images": ["again", 0]}}
    assert [entry["status"]["completed"] for entry in run_to_the_end(server, graph)] == [False, False]
    assert list(contents(folders[1] / "whole/images")) == ["a.png", "b.png"]


def test_a_job_that_is_told_to_stop_between_two_chunks_stops(server, graph, folders):
    server.client.request("POST", f"/astad/stop/{(first := uuid4())}")
    extra_data = {"astad_chain": [str(first), str(first), 2]}
    server.client.request("POST", "/prompt", json={"prompt": graph, "extra_data": extra_data})
    wait_for_an_empty_queue(server)
    assert not folders[1].exists()


@pytest.mark.parametrize(
    ("node", "inputs"), [("ASTADLoadPhotos", {"path": "no"}), ("ASTADSaveDataset", {"folder": ""})]
)
def test_a_wrong_path_is_blamed_on_the_node_that_holds_it(server, graph, node, inputs):
    set_inputs(graph, node, **inputs)
    del graph[only_node(graph, "ASTADCorrectLabels")]  # As released: nothing else asks for the photos.
    set_inputs(graph, "ASTADCombinePhotos", photos=[only_node(graph, "ASTADDinoPriorExtractor"), 0])
    with pytest.raises(NodeError, match=f"{node}: `{next(iter(inputs))}`"):
        server.run(graph)


def test_build_bank_runs_alone_and_says_what_it_saved(server, graph, folders):
    node = only_node(graph, "ASTADBuildBank")
    alone = upstream(graph, node)
    assert server.run(alone)[node]["text"][0].endswith("bank.safetensors.")

    run_to_the_end(server, graph)
    set_inputs(graph, "ASTADBuildBank", keep_as=str(kept := folders[1] / "kept.safetensors"))
    assert server.run(graph)[node]["text"][0].endswith(f"Saved as {kept}.")
    assert load_bank(kept).encoder_name == ENCODER


def test_a_bank_that_was_skipped_while_unconnected_is_learnt_once_it_is_needed(server, graph):
    node = only_node(graph, "ASTADBuildBank")
    scene = {"seed": 0, "light": "day", "width": 64, "height": 64, "count": 1}
    other_work = {"scene": {"class_type": "ASTADStreetScene", "inputs": scene}}
    other_work["show"] = {"class_type": "PreviewImage", "inputs": {"images": ["scene", 0]}}
    assert server.run(upstream(graph, node) | other_work)[node]["text"][0].startswith("Skipped")
    assert server.run(upstream(graph, only_node(graph, "ASTADCorrectLabels")))[node]["text"][0].startswith("Knows")


def test_a_name_in_both_input_and_output_is_not_chosen_silently(server, folders):
    files = {kind: write_photos(folders[0] / kind, light) for kind, light in (("input", "day"), ("output", "night"))}
    for kind, folder in files.items():
        picture = {"image": ("a.png", next(folder.iterdir()).read_bytes())}
        server.client.request("POST", "/upload/image", files=picture, data={"subfolder": "twice", "type": kind})

    def shown(path):
        load = {"class_type": "ASTADLoadPhotos", "inputs": {"path": path, "max_photos": 1}}
        outputs = server.run({"1": load, "2": {"class_type": "PreviewImage", "inputs": {"images": ["1", 0]}}})
        return server.client.download(outputs["2"]["images"][0])

    with pytest.raises(NodeError, match=r"input.twice or .*output.twice\. Write 'twice \[input\]'"):
        shown("twice")
    brightness = [np.mean(Image.open(io.BytesIO(shown(f"twice [{kind}]")))) for kind in files]
    assert brightness[0] > 2 * brightness[1]
