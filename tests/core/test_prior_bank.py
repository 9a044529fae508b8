import json
import weakref
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from support.literal_prior import tiny_encoder
from support.prior_scenes import CAR, ROAD, SKY, block_scene, write_dataset, write_picture

from astad_core.errors import AstadError
from astad_core.labels.classes import CITYSCAPES, UNLABELLED
from astad_core.labels.dataset import open_dataset
from astad_core.prior.bank import (
    BANK_FILE,
    NIGHT_EVERY,
    build_bank,
    find_bonnet,
    load_bank,
    patch_shares,
    save_bank,
    with_new_classes,
)
from astad_core.prior.learning import learn_bank
from astad_core.prior.night import at_night

ENCODER = tiny_encoder()
BANK = build_bank(ENCODER, [block_scene(0)], CITYSCAPES)
sides = st.integers(1, 40)


@given(sides, sides, sides, sides)
def test_every_patch_is_shared_out_in_full(height, width, rows, columns):
    ids = (torch.arange(height * width) % 3).byte().view(height, width)
    assert torch.allclose(patch_shares(ids, (rows, columns), 3).sum(1), torch.ones(rows * columns).double())


def test_moments_are_those_of_all_labelled_pixels_with_a_class_weighing_the_root_of_its_area():
    frames = [block_scene(seed) for seed in range(3)]
    frames[0][1][:30, :50] = UNLABELLED
    bank = build_bank(ENCODER, frames, CITYSCAPES)
    features = torch.stack(
        [ENCODER(picture).repeat_interleave(14, 0).repeat_interleave(14, 1) for picture, _ in frames]
    )
    ids = torch.stack([ids for _, ids in frames]).long()
    weights = torch.stack([(own.flatten().bincount()[own] / 14**2 + 1) ** -0.5 for own in ids])
    features, weights, ids = (part[ids != UNLABELLED] for part in (features.double(), weights.double(), ids))
    road = weights * (ids == ROAD)
    assert torch.allclose(bank.counts, ids.bincount(minlength=20) / 14**2)
    assert torch.allclose(bank.means[ROAD].double(), road @ features / road.sum(), atol=1e-6)
    spread = (features - bank.means[ids]).T.cov(correction=0, aweights=weights)
    assert torch.allclose(bank.covariance.double(), spread, atol=1e-6)


def test_night_copies_teach_a_dark_sky_and_leave_the_papers_prototypes_alone():
    day, night = (build_bank(ENCODER, [block_scene(0)] * count, CITYSCAPES) for count in (1, NIGHT_EVERY))
    picture, ids = block_scene(0)
    dark = at_night(picture, ids, CITYSCAPES, seed=1)
    assert dark[:, ids == SKY].mean() < 0.1 < picture[:, ids == SKY].mean()
    dark_sky = ENCODER(dark)[0].mean(0)
    assert (night.means[SKY] - dark_sky).norm() < 0.9 * (day.means[SKY] - dark_sky).norm()
    assert torch.allclose(night.prototypes, day.prototypes, atol=1e-6)


def test_labelled_photos_change_no_class_that_the_bank_has():
    picture, ids = block_scene(4)
    assert with_new_classes(ENCODER, BANK, [(picture, ids)]) is BANK
    ids[:20, :20] = CAR
    extended = with_new_classes(ENCODER, BANK, [(picture, ids)])
    assert (extended.means != BANK.means).any(1).nonzero().tolist() == [[CAR]]


def test_frames_are_let_go_as_they_are_read():
    seen = []

    def frames():
        for seed in range(5):
            assert sum(picture() is not None for picture in seen) <= 1
            picture, ids = block_scene(seed)
            seen.append(weakref.ref(picture))
            yield picture, ids

    build_bank(ENCODER, frames(), CITYSCAPES)
    assert len(seen) == 5


@pytest.mark.parametrize("bonnet", [CAR, UNLABELLED])
def test_the_bonnet_is_kept_out_of_the_classes(bonnet):
    bank = build_bank(ENCODER, [block_scene(0, bonnet=bonnet)], CITYSCAPES)
    assert (bank.counts[CAR], bank.counts[-1]) == (0, 16)
    assert bank.prototypes[CAR].any() == (bonnet == CAR)  # Eq. 1 takes the labels as they are.


def test_a_car_at_the_bottom_edge_is_no_bonnet():
    ids = block_scene(0)[1]
    ids[-40:, :90] = CAR
    assert not find_bonnet(ids, CITYSCAPES).any()


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (torch.full((112, 224), UNLABELLED), "no labelled pixel"),
        (torch.zeros(112, 100), "224×112 but its labels are 100×112"),
        (torch.full((112, 224), 19), "beyond their 19 classes"),
    ],
)
def test_unusable_labels_are_named(ids, message):
    with pytest.raises(AstadError, match=message):
        build_bank(ENCODER, [(block_scene(0)[0], ids.byte())], CITYSCAPES)


def test_a_saved_bank_comes_back_and_its_bytes_repeat(tmp_path):
    save_bank(BANK, tmp_path / "a")
    loaded = load_bank(tmp_path / "a")
    assert (loaded.encoder_name, loaded.classes) == (ENCODER.name, CITYSCAPES)
    assert loaded.covariance.equal(BANK.covariance)
    for again in (loaded, build_bank(ENCODER, [block_scene(0)], CITYSCAPES)):
        save_bank(again, tmp_path / "b")
        assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.write_bytes(b"not a bank"), "not a usable"),
        (lambda path: save_file({"weight": torch.ones(1)}, path), "other tensors"),
        (
            lambda path: save_file({"a": torch.ones(1)}, path, {BANK_FILE.header_key: json.dumps({"version": 9})}),
            "version 9",
        ),
        (lambda path: save_bank(replace(BANK, means=BANK.means[1:]), path), "do not fit"),
        (lambda path: save_bank(replace(BANK, covariance=BANK.covariance / 0), path), "damaged"),
    ],
)
def test_a_bad_bank_file_is_named(tmp_path, write, message):
    write(tmp_path / "bank")
    with pytest.raises(AstadError, match=message):
        load_bank(tmp_path / "bank")


def test_bank_frames_spread_out_and_step_over_damage(tmp_path):
    dataset = open_dataset(write_dataset(tmp_path, 6), "trainids")
    dataset.frames[2].image.write_bytes(b"damaged")
    write_picture(dataset.frames[4].image, torch.zeros(3, 112, 224))
    assert list(learn_bank(ENCODER, dataset, 3).origin["frames"]) == [dataset.frames[i].name for i in (0, 3, 5)]
    for frame in dataset.frames:
        frame.image.write_bytes(b"damaged")
    with pytest.raises(AstadError, match="No frame"):
        learn_bank(ENCODER, dataset)
