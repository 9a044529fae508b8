import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from astad_core.errors import AstadError
from astad_core.scores.segmentation import ConfusionMatrix

ids = st.sampled_from([0, 1, 2, 254, 255])


@given(st.lists(st.tuples(ids, ids), min_size=1), st.integers(0, 9))
def test_scores_match_counting_by_hand(pairs, cut):
    pairs = [(0, 0), *pairs]
    predicted, truth = torch.tensor(pairs, dtype=torch.uint8).T
    matrix = ConfusionMatrix(255)
    matrix.add(predicted[:cut], truth[:cut])
    matrix.add(predicted[cut:], truth[cut:])
    labelled = [pair for pair in pairs if pair[1] != 255]
    ious = [labelled.count((k, k)) / sum(k in pair for pair in labelled) for k in {true for _, true in labelled}]
    assert matrix.accuracy() == pytest.approx(sum(a == b for a, b in labelled) / len(labelled))
    assert matrix.mean_iou() == pytest.approx(sum(ious) / len(ious))
    assert matrix.iou().isfinite().equal(matrix.present())


def test_nothing_labelled_has_no_score():
    matrix = ConfusionMatrix(3)
    matrix.add(torch.zeros(2, 2), torch.full((2, 2), 255))
    assert math.isnan(matrix.accuracy()) and math.isnan(matrix.mean_iou())


def test_maps_of_different_sizes_are_refused():
    with pytest.raises(AstadError, match="same size"):
        ConfusionMatrix(3).add(torch.zeros(1, 2), torch.zeros(2, 2))
