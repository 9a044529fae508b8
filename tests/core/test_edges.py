"""Unmixing along label edges."""

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from astad_core.transfer.edges import change_by_class, other_class

SCENES = given(st.integers(0, 2**32), st.integers(1, 12), st.integers(1, 12))
QUICK = settings(max_examples=25, deadline=None, derandomize=True)


def changed(frame, ids, change, backdrop):
    return change_by_class(frame, ids, change, torch.empty_like(frame), backdrop)


def random_scene(seed, height, width):
    random = torch.Generator().manual_seed(seed)
    blocks = torch.tensor([0, 3, 10, 255], dtype=torch.uint8)[torch.randint(4, (3, 3), generator=random)]
    ids = blocks.repeat_interleave(4, 0).repeat_interleave(4, 1)[:height, :width]
    return torch.rand(3, height, width, generator=random), ids


@SCENES
@QUICK
def test_a_change_that_every_class_shares_shows_no_edges(seed, height, width):
    frame, ids = random_scene(seed, height, width)
    torch.testing.assert_close(changed(frame, ids, lambda pixels, _: pixels / 2 + 0.1, 10), frame / 2 + 0.1)


@SCENES
@QUICK
def test_the_other_class_is_a_neighbour_and_the_preferred_one_if_it_can_be(seed, height, width):
    _, ids = random_scene(seed, height, width)
    others = other_class(ids, 2, preferred=10)
    for row in range(height):
        for column in range(width):
            own, window = int(ids[row, column]), ids[max(0, row - 2) : row + 3, max(0, column - 2) : column + 3]
            neighbours = set(window.flatten().tolist()) - {own}
            assert int(others[row, column]) in (neighbours & {10} or neighbours or {own})


def test_a_half_mixed_pixel_ends_halfway_between_its_sides():
    frame, ids = torch.full((3, 48, 48), 0.1), torch.zeros(48, 48, dtype=torch.uint8)
    frame[:, :24], frame[:, 24], ids[:24] = 0.9, 0.5, 1
    result = changed(frame, ids, lambda pixels, ids: pixels * torch.where(ids == 1, 0.1, 3), 1)
    torch.testing.assert_close(result[0, 22:27, 9], torch.tensor([0.09, 0.09, 0.195, 0.3, 0.3]), atol=0.02, rtol=0)
