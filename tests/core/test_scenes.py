from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from astad_core.errors import AstadError
from astad_core.labels.classes import CITYSCAPES
from astad_core.scenes import LIGHTS, street_scene

ALWAYS = {"road", "sidewalk", "building", "pole", "traffic light", "traffic sign", "vegetation", "sky", "person", "car"}


@pytest.fixture(scope="module")
def scenes():
    return {light: street_scene(3, light, 512, 256) for light in LIGHTS}


def where(ids, name):
    return ids == CITYSCAPES.names.index(name)


def test_light_changes_the_picture_and_not_the_labels(scenes):
    assert all(np.array_equal(ids, scenes["day"][1]) for _, ids in scenes.values())
    assert all(np.abs(a.astype(int) - b).mean() > 8 for (a, _), (b, _) in pairwise(scenes.values()))
    assert scenes["night"][0].mean() < scenes["dusk"][0].mean() < scenes["day"][0].mean()


def test_the_seed_fixes_the_scene(scenes):
    assert np.array_equal(street_scene(3, "day", 512, 256)[0], scenes["day"][0])
    assert (street_scene(4, "day", 512, 256)[1] != scenes["day"][1]).mean() > 0.1


@pytest.mark.parametrize("light", LIGHTS)
def test_the_lamp_is_red(scenes, light):
    rgb, ids = scenes[light]
    red, green, blue = rgb[where(ids, "traffic light")].T
    assert ((red > 180) & (green < 90) & (blue < 90)).sum() >= 20


def test_labels_follow_the_picture_to_the_pixel(scenes):
    rgb, ids = scenes["day"]
    contrast = np.abs(np.diff(rgb.astype(int), axis=1)).sum(-1)
    boundary = ids[:, 1:] != ids[:, :-1]
    assert all(contrast[boundary].mean() > 2 * contrast[np.roll(boundary, shift, 1)].mean() for shift in (-1, 1))


@settings(max_examples=8)
@given(seed=st.integers(0, 2**64 - 1))
def test_every_street_has_the_main_classes(seed):
    _, ids = street_scene(seed, "day", 256, 128)
    assert {CITYSCAPES.names[index] for index in np.unique(ids)} >= ALWAYS


@pytest.mark.parametrize(("width", "height"), [(64, 64), (65, 301), (1242, 75), (16, 16)])
def test_any_size(width, height):
    rgb, ids = street_scene(1, "night", width, height)
    assert rgb.shape == (height, width, 3) and ids.shape == (height, width) and rgb.dtype == ids.dtype == np.uint8
    assert where(ids, "road").any() and where(ids, "sky").any()


@pytest.mark.parametrize(("light", "width", "cause"), [("noon", 64, "day, overcast"), ("day", 50_000, "4096")])
def test_bad_requests(light, width, cause):
    with pytest.raises(AstadError, match=cause):
        street_scene(0, light, width, 64)
