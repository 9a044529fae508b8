"""What identifies a job and its sources, and what its output folder does with an earlier attempt."""

import os

from hypothesis import given
from hypothesis import strategies as st
from support.datasets import write_dataset

from astad_core.errors import AstadError
from astad_core.frames import folders
from astad_core.jobs import output
from astad_core.jobs.graph import is_link, set_inputs, settings_of
from astad_core.jobs.output import OutputFolder
from astad_core.jobs.protocol import BANK_FILE
from astad_core.jobs.sources import read_chunk
from astad_core.labels.dataset import open_dataset
from astad_core.labels.manifest import read_manifest
from astad_core.server.workflows import only_node, shipped_workflow

GRAPH = shipped_workflow("dataset-batch")


def settings(graph):
    return settings_of(graph, only_node(graph, "ASTADSaveDataset"), lambda *_: [])


@given(st.permutations(list(GRAPH)))
def test_settings_do_not_depend_on_node_ids(shuffled):
    new_id = dict(zip(GRAPH, shuffled, strict=True))

    def renumbered(node):
        return node | {"inputs": {k: [new_id[v[0]], v[1]] if is_link(v) else v for k, v in node["inputs"].items()}}

    assert settings({new_id[key]: renumbered(GRAPH[key]) for key in shuffled}) == settings(GRAPH)


def test_settings_ignore_the_chunk_and_notice_a_patch():
    graph = shipped_workflow("dataset-batch")
    set_inputs(graph, "ASTADLoadFrames", chunk=7, count=3, names="a")
    assert settings(graph) == settings(GRAPH)
    set_inputs(graph, "ASTADHybridAdaIN", gamma=1.0)
    assert settings(graph) == settings(GRAPH) | {"ASTADHybridAdaIN.gamma": 1.0}


def test_a_failed_attempts_bank_is_kept_for_the_same_frames_only(tmp_path):
    dataset, folder = open_dataset(write_dataset(tmp_path / "in", ["a"])), OutputFolder(tmp_path / "out")
    folder.claim(dataset, settings(GRAPH))
    folder.path(BANK_FILE).touch()
    folder.claim(dataset, settings(GRAPH) | {"ASTADSampler.strength": 0.5})
    assert folder.path(BANK_FILE).exists()
    folder.claim(dataset, settings(GRAPH) | {"ASTADOpenDataset.folder": "another"})
    assert not folder.path(BANK_FILE).exists()


def test_a_folder_parses_its_manifest_once_for_many_chunks_and_notices_a_new_one(tmp_path, monkeypatch):
    dataset, root = open_dataset(write_dataset(tmp_path / "in", ["a", "b"])), tmp_path / "out"
    OutputFolder(root).claim(dataset, {})
    (source,) = read_chunk(dataset, dataset.frames[:1]).sources
    OutputFolder(root).write("a", source.rgb, source.ids, {"inputs": source.inputs})
    assert OutputFolder(root).missing(dataset.frames) == {"b"}
    OutputFolder(root).finish()

    reads = []
    monkeypatch.setattr(output, "read_manifest", lambda *where: reads.append(where) or read_manifest(*where))
    for _ in range(3):
        OutputFolder(root).claim(dataset, {})
        assert OutputFolder(root).missing(dataset.frames) == {"b"}
    assert len(reads) == 1


def test_folder_dates_follow_allowed_links_and_list_only_what_changed(tmp_path, monkeypatch):
    top, linked, barred = (tmp_path / name for name in ("top", "linked", "barred"))
    for folder in (top, linked / "town", barred):
        folder.mkdir(parents=True)
        os.utime(folder, (0, 0))  # Or a change could fall in the same tick of the clock.
    for name, target in {"images": linked, "barred": barred, "up": tmp_path, "again": top, "loop": "loop"}.items():
        (top / name).symlink_to(target)

    def confine(path):
        if path.name == "barred":
            raise AstadError("off limits")

    before, listed = folders.folder_dates(top, confine), []
    monkeypatch.setattr(folders, "subfolders", lambda folder: listed.append(folder.name) or [])
    (barred / "a.png").touch()
    (tmp_path / "a.png").touch()
    assert folders.folder_dates(top, confine) == before
    (linked / "town/a.png").touch()
    assert folders.folder_dates(top, confine) != before
    assert listed == ["town"]
