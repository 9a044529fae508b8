"""Joining the decoded picture to the full-size frame."""

import pytest
import torch
import torch.nn.functional as F
from support.grain import grain_left, smoothed
from support.streets import CLASS, frames_and_labels

from astad_core.transfer.diffusion.detail import restore_detail
from astad_core.transfer.sizing import resize

FRAMES, LABELS = frames_and_labels(1, width=621, height=375)
FRAME, IDS = FRAMES[0], LABELS.ids[0]
SMALL = (192, 320)
EVERYTHING = torch.ones(256, dtype=torch.bool)


def shrunk(image):
    return resize(image[None], SMALL)[0].clamp(0, 1)


def blurry(image):
    """Loses detail, as a VAE does."""
    return F.interpolate(F.avg_pool2d(shrunk(image)[None], 2), scale_factor=2, mode="bilinear")[0]


def noise(*size):
    return torch.randn(size, generator=torch.Generator().manual_seed(0))


def test_no_edit_gives_back_the_frame():
    assert (restore_detail(FRAME, IDS, shrunk(FRAME), EVERYTHING) - FRAME).abs().mean() < 1e-3


def test_a_class_that_is_not_restyled_stays_as_in_the_guide():
    assert torch.equal(restore_detail(FRAME, IDS, shrunk(1 - FRAME), ~EVERYTHING), FRAME)


def test_a_dimmed_frame_comes_back_sharper_than_by_scaling_up():
    edited = blurry(FRAME * 0.8)
    restored, plain = restore_detail(FRAME, IDS, edited, EVERYTHING), resize(edited[None], FRAME.shape[1:])[0]
    assert F.mse_loss(restored, FRAME * 0.8) < F.mse_loss(plain, FRAME * 0.8) / 1.5


def test_an_edit_that_smooths_the_road_takes_its_grain_away():
    road = CLASS["road"] == IDS
    frame = (FRAME + 0.05 * noise(*IDS.shape)).clamp(0, 1)
    assert grain_left(restore_detail(frame, IDS, blurry(smoothed(frame, road)), EVERYTHING), frame, road) < 0.25


def test_new_texture_reaches_a_class_that_is_never_far_from_an_edge():
    ids = (torch.arange(640) // 20 % 2).byte().expand(384, -1)  # Stripes ten working pixels wide
    frame, texture = torch.full((3, 384, 640), 0.5), 0.03 * noise(*SMALL)
    ours, plain = (
        restore_detail(frame, ids, 0.5 + texture.expand(3, -1, -1), EVERYTHING),
        resize(texture[None, None], (384, 640)),
    )
    assert ((ours[0] - 0.5) * plain).sum() / plain.square().sum() > 0.6


@pytest.mark.parametrize("behind", ["building", "sky"])
def test_a_two_pixel_pole_survives_a_decoder_that_lost_it(behind):
    ids = torch.full((375, 621), CLASS[behind], dtype=torch.uint8)
    ids[:, 301:303] = CLASS["fence"]
    frame = torch.where(ids == CLASS["fence"], 0.1, 0.6).expand(3, -1, -1)
    restored = restore_detail(frame, ids, torch.full((3, *SMALL), 0.55), EVERYTHING, CLASS["sky"])
    assert restored[:, :, 301:303].max() < 0.2
    assert restored[:, ids != CLASS["fence"]].min() > 0.5


def test_the_sky_keeps_the_guides_colour_and_gets_no_fringe_from_a_brighter_tree():
    ids = torch.full((375, 621), CLASS["sky"], dtype=torch.uint8)
    ids[200:] = CLASS["vegetation"]
    frame = torch.full((3, 375, 621), 0.7)
    frame[:, 201:] = 0.2  # The labels are a pixel off.
    decoded = blurry(torch.where(frame > 0.5, torch.tensor([0.3, 0.9, 0.8])[:, None, None], 0.4))
    restored = restore_detail(frame, ids, decoded, EVERYTHING, CLASS["sky"])
    assert (restored[:, :201] - 0.7).abs().max() < 0.02
    assert restored[:, 210:].mean() == pytest.approx(0.4, abs=0.01)


def test_a_rim_that_adain_skipped_takes_its_classes_colour():
    ids = torch.zeros(384, 640, dtype=torch.uint8)
    ids[:, 320:] = 1
    decoded = torch.full((3, *SMALL), 0.3)
    decoded[..., 152:168] = 0.5
    restored = restore_detail(torch.full((3, 384, 640), 0.35), ids, decoded, EVERYTHING)
    assert restored[..., 308:332].mean() == pytest.approx(0.3, abs=0.03)


def test_a_black_car_that_is_brightened_gets_no_bright_outline():
    ids = torch.zeros(384, 640, dtype=torch.uint8)
    ids[100:300, 200:400] = CLASS["car"]
    frame = torch.full((3, 384, 640), 0.5)
    frame[:, 102:298, 202:398] = 0.02  # The labels take in two pixels of road.
    assert restore_detail(frame, ids, blurry(frame.clamp_min(0.15)), EVERYTHING).max() < 0.65
