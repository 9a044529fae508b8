"""The `color` method and the strengths."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.streets import CLASS, class_mean, frames_and_labels, near, photo, photos

from astad_core.errors import AstadError
from astad_core.labels.classes import CITYSCAPES, UNLABELLED, ClassSet
from astad_core.tensors import as_bytes, to_pixels
from astad_core.transfer.color import ColorRestyler, color_transfer
from astad_core.transfer.diffusion.adain import global_adain
from astad_core.transfer.fidelity import fidelity
from astad_core.transfer.photos import Photo, Photos
from astad_core.transfer.strength import Strength

FRAMES, LABELS = frames_and_labels(1)
FRAME, IDS = FRAMES[0], LABELS.ids[0]
DUSK = photos("dusk")


def restyled(reference, ids=IDS, **options):
    return color_transfer(FRAMES, replace(LABELS, ids=ids[None]), reference, **options)[0]


@given(st.integers(0, 2**32), st.sampled_from(["", "sky: 0, road: 0.4"]), st.booleans())
def test_bytes_give_the_pixels_that_floats_do_in_any_memory_order(seed, class_strengths, channels_last):
    random = torch.Generator().manual_seed(seed)
    frames = as_bytes(FRAMES + 0.1 * torch.randn(FRAMES.shape, generator=random))
    frames = frames.contiguous(memory_format=torch.channels_last if channels_last else torch.contiguous_format)
    before, strength = frames.clone(), Strength(by_class=class_strengths)
    by_floats = color_transfer((frames / 255).contiguous(), LABELS, DUSK, strength=strength)
    assert torch.equal(color_transfer(frames, LABELS, DUSK, strength=strength), as_bytes(by_floats))
    assert torch.equal(frames, before)


def test_cutting_a_frame_into_bands_changes_nothing(monkeypatch):
    whole = to_pixels(restyled(DUSK))
    for module in ("tensors", "transfer.edges"):
        monkeypatch.setattr(f"astad_core.{module}.BAND_PIXELS", 1024)
    assert (to_pixels(restyled(DUSK)) == whole).all()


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
        assert (result - FRAME)[:, CLASS[name] == IDS].abs().mean() < (0.1 if name == "car" else 0.05)


def test_black_without_a_style_stays_dark_when_the_light_is_flat_and_bright():
    ids, frames = IDS.clone(), FRAMES / 4
    ids[-30:], frames[..., -30:, :] = UNLABELLED, 0
    flat = Photos((Photo(0.4 + FRAME / 10, IDS, IDS),), CITYSCAPES)
    assert color_transfer(frames, replace(LABELS, ids=ids[None]), flat)[..., -30:, :].max() < 0.15


def test_lamps_stay_lit_and_people_legible_at_night():
    frames, ids = FRAMES.clone(), IDS.clone()
    ids[20:60, 240:260], frames[..., 20:60, 240:260] = CLASS["traffic light"], 0.3
    frames[0, :, 25:35, 245:255] = amber = torch.tensor([1.0, 0.7, 0.1]).view(3, 1, 1)
    (night,) = color_transfer(frames, replace(LABELS, ids=ids[None]), photos("night"))
    torch.testing.assert_close(night[:, 25:35, 245:255], amber.expand(3, 10, 10))
    assert night[:, 45:55, 245:255].max() < 0.2
    for name in ("traffic sign", "person"):
        assert class_mean(night, ids, name).mean() > 0.35 * class_mean(frames[0], ids, name).mean()
    assert fidelity(frames[0], night, ids) > 0.9


def test_strength_zero_is_exact_and_half_is_halfway():
    reference = photos("overcast")
    assert torch.equal(restyled(reference, strength=Strength(0)), FRAME)
    halfway = (FRAME + restyled(reference)) / 2
    assert (restyled(reference, strength=Strength(0.5)) - halfway).abs().mean() < 1e-3


def test_a_class_strength_affects_that_class_alone():
    sky, reference = CLASS["sky"] == IDS, photos("dusk")
    result = restyled(reference, strength=Strength(by_class="Sky: 0"))
    assert torch.equal(result[:, sky], FRAME[:, sky])
    away = ~near(sky, 2)
    torch.testing.assert_close(result[:, away], restyled(reference)[:, away])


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


def painted(color, name="car"):
    return torch.where(CLASS[name] == IDS, torch.tensor(color).view(3, 1, 1), FRAME)[None]


@pytest.mark.parametrize("light", ["dusk", "night", "overcast"])
@pytest.mark.parametrize("grey", [0.05, 0.5, 0.95])
def test_a_red_bonnet_labelled_car_leaves_other_cars_grey(light, grey):
    frames, ids = painted([grey] * 3), IDS.clone()
    ids[-40:], frames[0, :, -40:] = CLASS["car"], torch.tensor([0.9, 0.0, 0.1]).view(3, 1, 1)
    (result,) = color_transfer(frames, replace(LABELS, ids=ids[None]), photos(light))
    car = class_mean(result[:, :-45], ids[:-45], "car")
    assert car.max() - car.min() < 30 / 255
    assert car.mean() < grey + 0.1


def test_an_objects_paint_changes_nothing_else():
    red, blue = (
        color_transfer(painted(paint), LABELS, photos("dusk"))[0] for paint in ([0.8, 0.1, 0.1], [0.1, 0.1, 0.8])
    )
    assert (red - blue)[:, ~near(CLASS["car"] == IDS, 2)].abs().max() < 2 / 255


def without_sky(picture):
    return replace(picture, labels=picture.labels.masked_fill(picture.labels == CLASS["sky"], UNLABELLED))


def test_the_sky_goes_dark_at_night_even_if_the_prior_found_none():
    night = photo(8, "night")
    sky = class_mean(restyled(Photos((without_sky(night),), CITYSCAPES)), IDS, "sky")
    assert (sky - class_mean(night.pixels, night.labels, "sky")).abs().max() < 20 / 255


def test_a_green_day_photo_with_no_sky_leaves_the_sky_bright_and_not_green():
    day = without_sky(photo(8, "overcast"))
    green = replace(day, pixels=day.pixels * torch.tensor([0.7, 1.0, 0.7]).view(3, 1, 1))
    red, green, blue = class_mean(restyled(Photos((green,), CITYSCAPES)), IDS, "sky")
    assert green > 0.5
    assert green - (red + blue) / 2 < 5 / 255


def test_a_class_missing_from_one_photo_comes_from_another():
    whole, skyless = photo(7, "dusk"), without_sky(photo(7, "dusk"))
    pooled = Photos((skyless, whole), CITYSCAPES)
    sky = class_mean(restyled(pooled), IDS, "sky")
    assert (sky - class_mean(whole.pixels, whole.labels, "sky")).abs().max() < 0.05
    assert "sky" in Photos((skyless,), CITYSCAPES).uncovered()
    assert "sky" not in pooled.uncovered()
    assert "train" in pooled.uncovered()


def test_brightening_clips_nothing_and_keeps_the_order_of_levels():
    frames, ids = FRAMES / 4, IDS.clone()
    ids[-20:], frames[..., -20:, :] = CLASS["road"], torch.linspace(0, 0.9, 512)
    ramp = color_transfer(frames, replace(LABELS, ids=ids[None]), photos("overcast"))[0, :, -5]
    assert (ramp.diff() > 0).all()
    assert ramp.max() < 254 / 255


def test_gamma_holds_back_a_class_that_the_photo_barely_shows():
    dusk = photo(7, "dusk")
    ids, pixels = dusk.labels.masked_fill(dusk.labels == CLASS["sidewalk"], UNLABELLED), dusk.pixels.clone()
    ids[-30:-5, 10:40], pixels[:, -30:-5, 10:40] = CLASS["sidewalk"], 0.6
    reference = Photos((Photo(pixels, ids, ids),), CITYSCAPES)
    free, usual, firm = (class_mean(restyled(reference, gamma=gamma), IDS, "sidewalk").mean() for gamma in (0, 8, 50))
    assert free > usual + 0.02 > firm + 0.04


def test_classes_of_ones_own_get_the_same_picture_as_a_streets():
    names = tuple(name if name == "sky" else f"kind {index}" for index, name in enumerate(CITYSCAPES.names))
    own, dusk = replace(CITYSCAPES, names=names), photos("dusk")
    (result,) = color_transfer(FRAMES, replace(LABELS, classes=own), replace(dusk, classes=own))
    for name in ("road", "building", "car"):
        assert (class_mean(result, IDS, name) - class_mean(restyled(dusk), IDS, name)).abs().max() < 0.01


def test_a_frame_comes_out_the_same_alone_and_in_a_batch():
    frames, labels = frames_and_labels(1, 2, 3)
    reference = photos("dusk", "night", "overcast", combination="hallucinate")
    together = color_transfer(frames, labels, reference)
    for row in range(3):
        assert torch.equal(color_transfer(frames[row, None], labels.rows([row]), reference)[0], together[row])


def test_a_panning_window_leaves_the_scene_as_it_was():
    reference = photos("dusk")
    first, second = (
        color_transfer(FRAMES[..., x : x + 400], replace(LABELS, ids=LABELS.ids[..., x : x + 400]), reference)
        for x in (50, 53)
    )
    assert (first[..., 3:] - second[..., :-3]).abs().mean() < 0.5 / 255


def test_fits_blend_even_where_one_frame_lacks_a_class():
    restyler = ColorRestyler()
    look, skyless = restyler.prepare(photos("night")), LABELS.ids.masked_fill(LABELS.ids == CLASS["sky"], UNLABELLED)
    fits = restyler.fit(look, FRAMES, LABELS), restyler.fit(look, FRAMES, replace(LABELS, ids=skyless))
    blend = type(fits[0])(*((first + second) / 2 for first, second in zip(*fits, strict=True)))
    assert (restyler.apply(blend, FRAMES, LABELS) - restyler.apply(fits[0], FRAMES, LABELS)).abs().mean() < 3 / 255


@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(1, 40), st.floats(0, 50))
@settings(max_examples=25, deadline=None, derandomize=True)
def test_any_frame_gives_pixels_in_range(seed, height, width, gamma):
    random = torch.Generator().manual_seed(seed)
    frames = torch.rand(1, 3, height, width, generator=random) * (seed % 5) / 2 - 0.2
    ids = torch.tensor([0, 6, 10, 13, 255], dtype=torch.uint8)[torch.randint(5, (1, height, width), generator=random)]
    result = color_transfer(frames, replace(LABELS, ids=ids), DUSK, gamma)
    assert ((result >= 0) & (result <= 1)).all()
