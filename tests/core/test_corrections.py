"""A user's corrections to the photos' labels."""

import io
import json
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.literal_prior import tiny_encoder
from support.prior_scenes import block_scene, write_dataset, write_picture

from astad_core.cli.main import main
from astad_core.errors import AstadError
from astad_core.labels.classes import CITYSCAPES, UNLABELLED
from astad_core.labels.decode import read_labels
from astad_core.prior.bank import load_bank
from astad_core.scenes import street_scene
from astad_core.tensors import from_pixels, to_pixels
from astad_core.transfer.corrections import (
    check_photo_labels,
    label_with_own_maps,
    match_paintings,
    read_paintings,
    signature,
    with_paintings,
)
from astad_core.transfer.photos import Photo, Photos, label_photos, read_photo

WIDTH, HEIGHT = 192, 96
BUS = CITYSCAPES.names.index("bus")


def photo(seed, light="day"):
    """Every label is open to the vote."""
    rgb, ids = street_scene(seed, light, WIDTH, HEIGHT)
    return Photo(from_pixels(rgb), torch.from_numpy(ids), torch.from_numpy(ids))


def stored(own, runs, size=(WIDTH, HEIGHT)):
    return json.dumps({signature(own).hex(): {"size": size, "runs": runs}})


def painted(items, corrections):
    photos = Photos(tuple(items), CITYSCAPES)
    return with_paintings(photos, match_paintings(photos, read_paintings(corrections))).items


def changed(before, after):
    return (before.labels != after.labels) | (before.contested != after.contested)


@given(st.lists(st.booleans(), min_size=12, max_size=12))
def test_runs_give_back_the_mask_that_they_count(pixels):
    runs = [0] * pixels[0] + [len(list(run)) for _, run in groupby(pixels)]
    (painting,) = read_paintings(json.dumps({"00" * 108: {"size": [4, 3], "runs": {"bus": runs}}}))
    assert painting.mask("bus").tolist() == [pixels[:4], pixels[4:8], pixels[8:]]


def test_only_painted_pixels_change_and_they_become_final():
    before = photo(1)
    (after,) = painted([before], stored(before, {"bus": [0, WIDTH], "": [WIDTH, WIDTH]}))
    assert (after.labels[0] == BUS).all()
    assert (after.labels[1] == UNLABELLED).all()
    assert (after.contested[:2] == UNLABELLED).all()
    assert not changed(before, after)[2:].any()


def test_a_painting_follows_its_photo_through_reordering_jpeg_and_rescaling():
    original, file = photo(1), io.BytesIO()
    Image.fromarray(to_pixels(original.pixels)).save(file, "JPEG", quality=90)
    copy = Photo(from_pixels(np.array(Image.open(file))), original.labels, original.contested)
    items = [photo(2), photo(1, "overcast"), copy.resized((2 * HEIGHT, 2 * WIDTH))]
    after = painted(items, stored(original, {"bus": [0, WIDTH]}))
    assert [int(changed(*pair).sum()) for pair in zip(items, after, strict=True)] == [0, 0, 4 * WIDTH]
    assert not changed(items[0], painted(items[:1], stored(original, {"bus": [0, WIDTH]}))[0]).any()


def test_a_painting_stays_off_a_photo_that_is_nearly_its_own():
    own = photo(1)
    twin = Photo((own.pixels + 2 / 255).clamp(0, 1), own.labels, own.contested)
    after = painted([twin, own], stored(own, {"bus": [0, 5]}))
    assert [int(changed(own, item).sum()) for item in after] == [0, 5]


@pytest.mark.parametrize(
    ("runs", "size"),
    [({"bus": [0, 10**9]}, [4, 4]), ({"bus": [-1, 2]}, [4, 4]), ({"bus": [0.5]}, [4, 4]), ({}, [10**5] * 2), ([], [])],
)
def test_damaged_corrections_are_refused(runs, size):
    with pytest.raises(AstadError, match="`corrections` is damaged"):
        read_paintings(stored(photo(1), runs, size))


def test_a_class_that_the_labels_lack_is_named():
    with pytest.raises(AstadError, match="paints tram"):
        painted([photo(1)], stored(photo(1), {"tram": [0, 1]}))


def test_of_a_map_from_astad_prior_only_what_was_edited_becomes_final(tmp_path, monkeypatch):
    monkeypatch.setattr("astad_core.jobs.styling.load_encoder", tiny_encoder)
    monkeypatch.setenv("ASTAD_PRIOR_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    write_dataset(Path("sim"), 2)
    picture = block_scene(5, 101, 203)[0]
    picture[:, 30:70, 60:140] = 0.5  # Like no class, so the prior is unsure there.
    write_picture(Path("photos/a.png"), picture)
    options = ["--bank", "sim", "--label-format", "trainids", "--save-bank", "bank.safetensors", "-o", "maps"]
    assert main(["prior", "photos", "--patches=128", *options]) == 0
    bank, ids = load_bank(Path("bank.safetensors")), torch.tensor(read_labels(Path("maps/a.png"))[0])
    inputs = tiny_encoder(bank.encoder_name), bank, [read_photo(Path("photos/a.png"))]

    (before,) = label_photos(*inputs).items
    assert (before.labels != ids).any()
    assert not changed(before, label_with_own_maps(*inputs, [ids]).items[0]).any()
    edited = ids.clone()
    edited[:3] = ids[-1, 0]
    assert torch.equal(changed(before, label_with_own_maps(*inputs, [edited]).items[0]), edited != ids)
    edited[30:70, 60:140] = BUS
    assert bank.counts[BUS] == 0 < label_with_own_maps(*inputs, [edited]).bank.counts[BUS]


def test_one_map_for_three_photos_is_refused():
    with pytest.raises(AstadError, match="each of the 3 photos, and holds 1"):
        check_photo_labels([photo(1).pixels] * 3, [photo(1).labels])
