"""What identifies a job: its content, not its spelling."""

import os

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from astad_core.errors import AstadError
from astad_core.frames import folders
from astad_core.frames.frame import Frame
from astad_core.frames.named import frames_listed, name_lines
from astad_core.jobs.graph import is_link, nodes_of, only_node, set_inputs
from astad_core.jobs.graph_settings import graph_settings
from astad_core.jobs.settings import by_content, differences
from astad_core.server.workflows import shipped_workflow

GRAPH = shipped_workflow("dataset-batch")


class TemplateDefaults:
    """A host for which the template's values are the defaults. The real one is tested with a server."""

    def defaults(self, class_type):
        return next((GRAPH[key]["inputs"] for key in nodes_of(GRAPH, class_type)), {})

    def files(self, class_type, inputs, name):
        return []

    def device(self):
        return torch.device("cpu")

    def precision(self):
        return "float16"


def settings(graph):
    return graph_settings(graph, only_node(graph, "ASTADSaveDataset"), TemplateDefaults())


def changed(*class_types, **inputs):
    graph = shipped_workflow("dataset-batch")
    set_inputs(graph, *class_types, **inputs)
    return graph


@given(st.permutations(list(GRAPH)))
def test_settings_do_not_depend_on_node_ids(shuffled):
    new_id = dict(zip(GRAPH, shuffled, strict=True))

    def renumbered(node):
        return node | {"inputs": {k: [new_id[v[0]], v[1]] if is_link(v) else v for k, v in node["inputs"].items()}}

    assert settings({new_id[key]: renumbered(GRAPH[key]) for key in shuffled}) == settings(GRAPH)


def test_where_things_lie_and_which_chunk_runs_are_no_settings():
    assert settings(changed("ASTADLoadFrames", chunk=7, count=3, names="a")) == settings(GRAPH)
    assert settings(changed("ASTADOpenDataset", "ASTADSaveDataset", folder="moved/")) == settings(GRAPH)
    assert settings(changed("ASTADBuildBank", keep_as="b.safetensors")) == settings(GRAPH)


def test_a_widget_at_its_default_is_the_same_as_none():
    older = shipped_workflow("dataset-batch")
    del older[only_node(older, "ASTADSampler")]["inputs"]["cfg"]
    assert settings(older) == settings(GRAPH)


def test_a_patch_counts_by_its_values_and_by_being_there():
    assert settings(changed("ASTADHybridAdaIN", gamma=1.0)) == settings(GRAPH) | {"ASTADHybridAdaIN.gamma": 1.0}
    ablated = changed("ASTADSampler", model=GRAPH[only_node(GRAPH, "ASTADHybridAdaIN")]["inputs"]["model"])
    assert differences(settings(GRAPH), settings(ablated)) == ["ASTADHybridAdaIN was used, now the default"]


def test_the_precision_and_the_algorithm_are_settings():
    old = settings(GRAPH)
    assert differences(old, old | {"precision": "float32"}) == ["precision was float16, now float32"]
    assert "another version of ASTAD" in differences(old, old | {"algorithm": "0.0"})[0]


def test_files_differ_by_content_and_are_named():
    old = {"photos": by_content(["a.jpg", "b.jpg", "c.jpg"], ["1", "2", "3"])}
    assert differences(old, {"photos": by_content(["x", "y", "z"], ["1", "2", "3"])}) == []
    assert differences(old, {"photos": by_content(["a.jpg", "b.jpg", "d.jpg"], ["1", "7", "4"])}) == [
        "photos: b.jpg changed, d.jpg is new, c.jpg is gone"
    ]


@given(st.sets(st.text(min_size=1), min_size=1))
def test_any_names_survive_being_listed(names):
    frames = [Frame(name, None) for name in sorted(names)]
    assert frames_listed(frames, name_lines(frame.name for frame in frames)) == frames


def test_typed_names_need_no_quotes():
    frames = [Frame("a", None), Frame("town 1/b", None)]
    assert frames_listed(frames, " town 1/b \r\n\r\na") == frames[::-1]
    with pytest.raises(AstadError, match="no frame 'c'"):
        frames_listed(frames, "c")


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
