"""What identifies a job, and what its output folder does with an earlier attempt."""

from hypothesis import given
from hypothesis import strategies as st
from support.datasets import write_dataset

from astad_core.batch.graph import is_link, set_inputs, settings_of
from astad_core.batch.output import OutputFolder
from astad_core.batch.protocol import BANK_FILE
from astad_core.cli.workflows import only_node, shipped_workflow
from astad_core.labels.dataset import open_dataset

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
