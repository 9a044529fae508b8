"""A job taken one piece at a time."""

from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.datasets import write_dataset

from astad_core.jobs.walk import Walk
from astad_core.labels.dataset import open_dataset

NAMES = list("abcdefghi")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return open_dataset(write_dataset(tmp_path_factory.mktemp("walk"), NAMES, (64, 64)))


def pieces(walk, unfinished):
    def missing(frames):
        return {frame.name for frame in frames} & unfinished

    found, start = [], 0
    while (start := walk.next_unfinished(start, missing)) is not None:
        found.append([frame.name for frame in walk.piece(start)])
        start += len(found[-1])
    return found


@given(st.integers(1, 10), st.integers(1, 4), st.sets(st.sampled_from(NAMES)))
def test_a_resumed_walk_takes_just_those_pieces_of_the_first_that_are_unfinished(dataset, count, fitting, unfinished):
    walk = Walk(dataset, dataset.frames, count)
    with patch("astad_core.jobs.chunks.CHUNK_PIXELS", fitting * 64 * 64):
        first, resumed = pieces(walk, set(NAMES)), pieces(walk, unfinished)
    assert [name for piece in first for name in piece] == NAMES
    assert max(map(len, first)) == min(count, fitting)
    assert resumed == [piece for piece in first if unfinished & set(piece)]
