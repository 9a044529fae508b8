"""The `color` method, the strengths, and the ways to combine photos."""

from dataclasses import replace

import pytest
import torch
from support.streets import CLASS, class_mean, frames_and_labels, photo, photos

from astad_core.errors import AstadError
from astad_core.labels.classes import CITYSCAPES, UNLABELLED, ClassSet
from astad_core.transfer.adain import global_adain
from astad_core.transfer.color import color_transfer
from astad_core.transfer.fidelity import fidelity
from astad_core.transfer.photos import Photo, Photos
from astad_core.transfer.strength import Strength

FRAMES, LABELS = frames_and_labels(1)
FRAME, IDS = FRAMES[0], LABELS.ids[0]


def restyled(reference, ids=IDS, **options):
    return color_transfer(FRAMES, replace(LABELS, ids=ids[None]), reference, **options)[0]


def test_large_classes_take_the_photos_colours():
    (dusk,) = (reference := photos("dusk")).items
    for name in ("sky", "road", "building"):
        target = class_mean(dusk.pixels, dusk.labels, name)
        before, after = ((class_mean(image, IDS, name) - target).norm() for image in (FRAME, restyled(reference)))
        assert after < 0.4 * before


def test_the_road_follows_the_photos_road_and_not_its_trees():
    ids = torch.full((128, 256), CLASS["vegetation"], dtype=torch.uint8)
    ids[80:] = CLASS["road"]
    road, trees = torch.tensor([0.5, 0.45, 0.5]), torch.tensor([0.1, 0.6, 0.1])
    pixels = torch.where(ids == CLASS["road"], road.view(3, 1, 1), trees.view(3, 1, 1))
    pixels = pixels + 0.05 * torch.randn(pixels.shape, generator=torch.Generator().manual_seed(0))
    ours = class_mean(restyled(Photos((Photo(pixels, ids, ids),), CITYSCAPES)), IDS, "road")
    overall = class_mean(global_adain(FRAMES, pixels[None])[0], IDS, "road")
    assert (ours - road).norm() < 0.2 * (overall - road).norm()


def test_unlabelled_pixels_and_missing_classes_do_not_glow_at_night():
    ids = IDS.masked_fill(CLASS["car"] == IDS, UNLABELLED).masked_fill(CLASS["sidewalk"] == IDS, CLASS["train"])
    night = restyled(photos("night"), ids)
    overall = night.mean() / FRAME.mean()
    for name in ("car", "sidewalk"):
        assert class_mean(night, IDS, name).mean() / class_mean(FRAME, IDS, name).mean() < 1.5 * overall < 0.8


def test_an_underexposed_frame_regains_its_contrast_and_does_not_turn_to_fog():
    ids = IDS.masked_fill(CLASS["car"] == IDS, UNLABELLED)
    result = color_transfer(FRAMES / 4, replace(LABELS, ids=ids[None]), Photos((Photo(FRAME, ids, ids),), CITYSCAPES))[
        0
    ]
    for name in ("road", "building", "car"):
        assert (result - FRAME)[:, CLASS[name] == IDS].abs().mean() < 0.01


def test_black_without_a_style_stays_dark_when_the_light_is_flat_and_bright():
    ids, frames = IDS.clone(), FRAMES / 4
    ids[-30:], frames[..., -30:, :] = UNLABELLED, 0
    flat = Photos((Photo(torch.full_like(FRAME, 0.4), IDS, IDS),), CITYSCAPES)
    assert color_transfer(frames, replace(LABELS, ids=ids[None]), flat)[..., -30:, :].max() < 0.15


def test_lamps_keep_their_hue_and_people_their_contrast_at_night():
    night = restyled(photos("night"))
    for name in ("traffic light", "traffic sign", "person"):
        gains = night[:, CLASS[name] == IDS] / FRAME[:, CLASS[name] == IDS]
        assert gains.nanmedian() >= 0.399
        assert gains[gains.isfinite()].std() < 1e-5
    assert fidelity(FRAME, night, IDS) > 0.9


def test_strength_zero_is_exact_and_half_is_halfway():
    reference = photos("overcast")
    assert torch.equal(restyled(reference, strength=Strength(0)), FRAME)
    halfway = (FRAME + restyled(reference)) / 2
    assert (restyled(reference, strength=Strength(0.5)) - halfway).abs().mean() < 1e-3


def test_a_class_strength_affects_that_class_alone():
    sky, reference = CLASS["sky"] == IDS, photos("dusk")
    result = restyled(reference, strength=Strength(by_class="Sky: 0"))
    assert torch.equal(result[:, sky], FRAME[:, sky])
    assert torch.equal(result[:, ~sky], restyled(reference)[:, ~sky])


@pytest.mark.parametrize(
    "text", ["sky: 0.5, traffic light: 1", " Sky=0,5;Traffic_Light = 1.0\r\n", "sky:.5,traffic  light:1,"]
)
def test_strengths_read_as_people_type_them(text):
    parsed = Strength(by_class=text).parse(CITYSCAPES)
    assert (parsed[CLASS["sky"]], parsed[CLASS["traffic light"]], parsed[CLASS["person"]]) == (0.5, 1, None)


@pytest.mark.parametrize(
    ("text", "said"), [("skyy: 1", "no class 'skyy'"), ("sky", "cannot read"), ("sky: 50", "0 and 1")]
)
def test_bad_strengths_name_the_cause(text, said):
    with pytest.raises(AstadError, match=said):
        Strength(by_class=text).parse(CITYSCAPES)


@pytest.mark.parametrize("case", ["unlabelled", "nothing in common", "one-pixel class"])
def test_awkward_labels_still_give_the_photos_light(case):
    ids = torch.full_like(IDS, UNLABELLED if case == "unlabelled" else CLASS["train"])
    if case == "one-pixel class":
        ids[40, 40] = CLASS["sky"]
    (night,) = (reference := photos("night")).items
    assert (restyled(reference, ids).mean() - night.pixels.mean()).abs() < 0.02


@pytest.mark.parametrize("size", [(1, 1), (3, 250), (37, 53)])
def test_any_size_comes_back_at_that_size(size):
    frames, labels = FRAMES[..., : size[0], : size[1]], replace(LABELS, ids=LABELS.ids[:, : size[0], : size[1]])
    result = color_transfer(frames, labels, photos("dusk"))
    assert result.shape == frames.shape
    assert result.min() >= 0
    assert result.max() > 0.1


def test_labels_that_do_not_fit_are_refused():
    with pytest.raises(AstadError, match=r"512×256 but its labels \(scene-1\) are 512×255"):
        restyled(photos("dusk"), IDS[1:])
    with pytest.raises(AstadError, match="2 frames but 1 label maps"):
        color_transfer(FRAMES.expand(2, -1, -1, -1), LABELS, photos("dusk"))
    with pytest.raises(AstadError, match="not those of the bank"):
        restyled(replace(photos("dusk"), classes=ClassSet(("a",), ((0, 0, 0),))))
    with pytest.raises(AstadError, match="NaN"):
        color_transfer(FRAMES / 0, LABELS, photos("dusk"))


def test_a_class_missing_from_one_photo_comes_from_another():
    dusk, night = photo(7, "dusk"), photo(8, "night")
    skyless = replace(night, labels=night.labels.masked_fill(night.labels == CLASS["sky"], UNLABELLED))
    pooled = Photos((skyless, dusk), CITYSCAPES)
    sky = class_mean(restyled(pooled, gamma=0), IDS, "sky")
    assert (sky - class_mean(dusk.pixels, dusk.labels, "sky")).abs().max() < 0.03
    assert "sky" in Photos((skyless,), CITYSCAPES).uncovered()
    assert "sky" not in pooled.uncovered()
    assert "train" in pooled.uncovered()


def test_one_per_frame_equals_that_photo_alone_and_follows_the_name():
    several = photos("dusk", "night", "overcast", combination="one_per_frame")
    names = [f"frame-{index}" for index in range(8)]
    assert {several.choice(name) for name in names} == {0, 1, 2}
    for name in names[:3]:
        labels, alone = replace(LABELS, names=(name,)), Photos((several.items[several.choice(name)],), CITYSCAPES)
        torch.testing.assert_close(color_transfer(FRAMES, labels, several), color_transfer(FRAMES, labels, alone))


def test_hallucination_gives_each_frame_its_own_mix_between_the_photos():
    mixed = photos("dusk", "night", "overcast", combination="hallucinate")
    labels = replace(LABELS, ids=LABELS.ids.expand(12, -1, -1), names=tuple("abcdefghijkl"))
    results = color_transfer(FRAMES.expand(12, -1, -1, -1), labels, mixed, gamma=0)
    skies, roads = (torch.stack([class_mean(r, IDS, name).mean() for r in results]) for name in ("sky", "road"))
    basis = [class_mean(item.pixels, item.labels, "sky").mean() for item in mixed.items]
    assert min(basis) - 0.03 < skies.min() < skies.max() < max(basis) + 0.03
    assert skies.std() > 0.1
    assert torch.corrcoef(torch.stack([skies, roads]))[0, 1] < 0.9
    torch.testing.assert_close(color_transfer(FRAMES, replace(LABELS, names=("c",)), mixed, gamma=0)[0], results[2])


def test_the_users_labels_overrule_the_prior_and_the_vote():
    prior = replace(photo(7, "dusk"), contested=photo(7, "dusk").labels)
    given = torch.full((128, 256), UNLABELLED, dtype=torch.uint8)
    given[:64] = CLASS["wall"]
    corrected = prior.corrected(given)
    assert (corrected.labels[:128] == CLASS["wall"]).all()
    assert (corrected.contested[:128] == UNLABELLED).all()
    assert torch.equal(corrected.labels[128:], prior.labels[128:])
