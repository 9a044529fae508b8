"""The loader."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.training import TINY

from astad_core.progress import untracked
from astad_core.segment import loading
from astad_core.segment.crops import Crops
from astad_core.segment.pictures import Pictures
from astad_core.segment.sizes import MAX_WORKING_PIXELS, network_size

CPU = torch.device("cpu")
POLE = 5


def flat_frame(label, size=(40, 40)):
    return np.full((*size, 3), 128, np.uint8), np.full(size, label, np.uint8)


def crops_of(frames, photos=(), **settings):
    recipe = replace(TINY, **settings)
    sources = [Pictures([lambda pair=pair: pair for pair in pairs], recipe.short_side) for pairs in (frames, photos)]
    for pictures in sources:
        pictures.survey(19, untracked)
    return Crops(*sources, recipe)


def white_on_black(area, label=13, size=(80, 120)):
    ids = np.zeros(size, np.uint8)
    ids[area] = label
    return np.repeat((ids[..., None] > 0) * np.uint8(255), 3, axis=2), ids


@given(st.integers(0, 10**6), st.sampled_from([0, 64]))
def test_augmentation_keeps_pixels_and_labels_together(number, short_side):
    crops = crops_of([white_on_black(np.s_[20:50, 30:70])], crop_size=64, short_side=short_side)
    rgb, ids = crops.crop(number)
    grey = rgb.mean(2)
    assert ((grey > (grey.min() + grey.max()) / 2) == (ids == 13))[ids != 255].mean() > 0.97
    assert np.array_equal(rgb, crops.crop(number)[0])


def test_each_epoch_visits_every_frame_once():
    crops = crops_of(list(map(flat_frame, range(7))), rare_share=0.0)
    epochs = [ids[:, 16, 16].tolist() for _, ids in crops.batches([range(7), range(7, 14)], CPU)]
    assert [sorted(epoch) for epoch in epochs] == [list(range(7))] * 2
    assert epochs[0] != epochs[1]


def test_a_small_frame_is_padded_with_unlabelled_pixels():
    rgb, ids = crops_of([flat_frame(3, (5, 7))], scale_range=1.0).crop(0)
    assert rgb.shape == (32, 32, 3)
    assert ((ids == 3).sum(), (ids == 255).sum()) == (35, 32 * 32 - 35)


def test_a_rare_class_is_seen_as_often_as_a_common_one():
    frames = [white_on_black(np.s_[9:12, 300:303], POLE, (200, 400)), *[flat_frame(0)] * 9]
    seen = [(crops_of(frames, rare_share=share).batch(range(100))[1] == POLE).any((1, 2)).sum() for share in (0.0, 1.0)]
    assert seen[0] < 5 and 35 < seen[1] < 65


def test_the_scale_varies_within_its_range():
    crops = crops_of([white_on_black(np.s_[:, np.arange(120) % 8 < 4])], scale_range=2.0)
    stripes = np.count_nonzero(np.diff(crops.batch(range(100))[1][:, 0]), axis=1)
    assert 3 <= stripes.min() <= 5 and 12 <= stripes.max() <= 16


@given(st.sampled_from([0.25, 0.5, 0.75, 1.0]))
def test_photos_take_their_share_of_every_batch(share):
    crops = crops_of([flat_frame(0)], [flat_frame(1)], photo_share=share)
    assert [ids[:, 16, 16].mean() for _, ids in crops.batches([range(4), range(4, 8)], CPU)] == [share] * 2


def test_small_objects_and_nothing_else_are_pasted_onto_photos_with_their_pixels():
    frame, photo = white_on_black(np.s_[:, 200:204], POLE, (80, 400)), flat_frame(1, (80, 80))
    rgb, ids = crops_of([frame], [photo], photo_share=1.0, blur_share=0.0).batch(range(40))
    assert set(np.unique(ids)) == {1, POLE}
    assert 10 < (ids == POLE).any((1, 2)).sum() < 30
    assert rgb[ids == POLE].mean() > rgb[ids == 1].mean() + 50


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")
def test_worker_processes_make_the_same_batches_and_leave_the_global_generator_alone(monkeypatch):
    crops, numbers = crops_of([white_on_black(np.s_[20:50, 30:70])]), [range(n, n + 2) for n in range(0, 8, 2)]
    before, alone = torch.get_rng_state(), [rgb for rgb, _ in crops.batches(numbers, CPU)]
    monkeypatch.setattr(loading, "worker_count", lambda device: 2)
    assert np.array_equal([rgb for rgb, _ in crops.batches(numbers, CPU)], alone)
    assert torch.get_rng_state().equal(before)


@given(st.integers(1, 8000), st.integers(1, 8000), st.sampled_from([0, 384]))
def test_the_working_size_is_bounded(height, width, short_side):
    size = network_size((height, width), short_side)
    assert 1 <= size[0] * size[1] <= 1.05 * MAX_WORKING_PIXELS
