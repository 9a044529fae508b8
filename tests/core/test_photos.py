"""Choosing photos, grouping them into looks, and what a frame draws from them."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter
from support.streets import CLASS, class_mean, frames_and_labels, photo, photos

from astad_core.errors import AstadError
from astad_core.images import write_png
from astad_core.labels.classes import CITYSCAPES, UNLABELLED
from astad_core.labels.maps import Draw
from astad_core.scenes import street_scene
from astad_core.transfer.choosing import choose_photos
from astad_core.transfer.color import color_transfer
from astad_core.transfer.photos import COMBINATIONS, Photos, unlabelled_photos

FRAMES, LABELS = frames_and_labels(1, width=256, height=128)
MIXED = photos("day", "night", "day", "night", "day")
NAMES = [f"frame-{index}" for index in range(40)]


def saved(folder, pictures):
    for name, rgb in pictures.items():
        write_png(folder / f"{name}.png", rgb)
    return sorted(folder.iterdir())


def test_typical_photos_of_each_look_are_chosen_and_no_outlier(tmp_path):
    lights = ["day"] * 10 + ["night"] * 4
    pictures = {f"{light}-{seed}": street_scene(seed, light, 192, 96)[0] for seed, light in enumerate(lights)}
    pictures["blurred-0"] = np.asarray(Image.fromarray(pictures["day-0"]).filter(ImageFilter.GaussianBlur(4)))
    pictures["blocked-0"] = pictures["day-1"] * (np.arange(192) > 70)[:, None]
    pictures["black-0"] = np.zeros_like(pictures["day-0"])
    chosen = choose_photos(saved(tmp_path, pictures), 4)
    assert Counter(path.stem.partition("-")[0] for path in chosen) == {"day": 3, "night": 1}


def test_a_blank_file_is_left_out_by_name_and_refused_when_alone(tmp_path, caplog):
    lens_cap = np.random.default_rng(0).integers(0, 9, (192, 320, 3), np.uint8)
    cap, day = saved(tmp_path, {"cap": lens_cap, "day": street_scene(0, "day", 192, 96)[0]})
    assert choose_photos([cap, day], 8) == [day]
    assert "cap.png" in caplog.text
    with pytest.raises(AstadError, match=r"cap\.png: a black or flat"):
        choose_photos([cap], 8)


@pytest.mark.parametrize("value", [0.0, 0.5, torch.nan])
def test_a_blank_photo_is_refused(value):
    with pytest.raises(AstadError, match="Photo 2 is black or flat"):
        unlabelled_photos([FRAMES[0], torch.full_like(FRAMES[0], value)], CITYSCAPES)


def test_looks_follow_from_the_pixels_alone():
    assert MIXED.looks == ((0, 2, 4), (1, 3))
    assert unlabelled_photos([item.pixels for item in MIXED.items], CITYSCAPES).looks == MIXED.looks


@pytest.mark.parametrize("combination", COMBINATIONS)
def test_no_frame_blends_day_with_night(combination):
    mixed = replace(MIXED, combination=combination)
    labels = replace(LABELS, ids=LABELS.ids.expand(12, -1, -1), names=tuple(NAMES[:12]))
    results = color_transfer(FRAMES.expand(12, -1, -1, -1), labels, mixed)
    skies = [class_mean(result, LABELS.ids[0], "sky").mean() for result in results]
    assert {"night" if sky < 0.2 else "day" if sky > 0.55 else "between" for sky in skies} == {"day", "night"}


@pytest.mark.parametrize("combination", ["pool", "one_per_frame"])
def test_a_frame_takes_its_choice_of_photos_and_no_other(combination):
    mixed = replace(MIXED, combination=combination)
    names = {mixed.choice(name): name for name in NAMES}
    assert set(names) == (set(MIXED.looks) if combination == "pool" else {(index,) for index in range(5)})
    for choice, name in names.items():
        labels, alone = replace(LABELS, names=(name,)), Photos(tuple(mixed.items[i] for i in choice), CITYSCAPES)
        torch.testing.assert_close(color_transfer(FRAMES, labels, mixed), color_transfer(FRAMES, labels, alone))


@pytest.mark.parametrize("combination", COMBINATIONS)
@pytest.mark.parametrize("reference", [MIXED, photos("day", "day", "day")], ids=["two looks", "one look"])
def test_variants_differ_and_the_first_is_the_plain_draw(combination, reference):
    reference = replace(reference, combination=combination)
    choices = [reference.choice(Draw("a", variant)) for variant in range(3)]
    assert choices[0] == reference.choice("a")
    assert len(set(choices)) == 3


def test_hallucination_gives_each_frame_its_own_mix_within_a_look():
    day = photo(7, "day")
    mixed = Photos((day, replace(day, pixels=0.8 * day.pixels)), CITYSCAPES, "hallucinate")
    labels = replace(LABELS, ids=LABELS.ids.expand(12, -1, -1), names=tuple(NAMES[:12]))
    results = color_transfer(FRAMES.expand(12, -1, -1, -1), labels, mixed)
    skies, roads = (
        torch.stack([class_mean(r, LABELS.ids[0], name).mean() for r in results]) for name in ("sky", "road")
    )
    brightest = class_mean(day.pixels, day.labels, "sky").mean()
    assert 0.8 * brightest - 0.03 < skies.min() < skies.max() < brightest + 0.03
    assert skies.std() > 0.03
    assert torch.corrcoef(torch.stack([skies, roads]))[0, 1] < 0.9


def test_the_users_labels_overrule_the_prior_and_the_vote():
    prior = replace(photo(7, "dusk"), contested=photo(7, "dusk").labels)
    given = torch.full((128, 256), UNLABELLED, dtype=torch.uint8)
    given[:64] = CLASS["wall"]
    corrected = prior.corrected(given)
    assert (corrected.labels[:128] == CLASS["wall"]).all()
    assert (corrected.contested[:128] == UNLABELLED).all()
    assert torch.equal(corrected.labels[128:], prior.labels[128:])
