"""Working size, detail, fidelity and pooling."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from support import toy_network
from support.streets import CLASS, class_mean, frames_and_labels, photo

from astad_core.errors import AstadError
from astad_core.images import write_png
from astad_core.labels.classes import UNLABELLED
from astad_core.scenes import street_scene
from astad_core.transfer.choosing import choose_photos
from astad_core.transfer.denoiser import PlainModel
from astad_core.transfer.diffusion.detail import restore_detail
from astad_core.transfer.diffusion.full_size import decode_frames, encode_frames
from astad_core.transfer.diffusion.mosaic import Mosaic
from astad_core.transfer.diffusion.reference import prepare_reference
from astad_core.transfer.diffusion.schedule import Schedule
from astad_core.transfer.fidelity import fidelity
from astad_core.transfer.moments import class_moments, image_moments
from astad_core.transfer.sizing import resize, working_size
from astad_core.transfer.strength import Strength

FRAMES, LABELS = frames_and_labels(1, width=621, height=375)
FRAME, IDS = FRAMES[0], LABELS.ids[0]
SMALL = (192, 320)
STYLED = torch.ones(19, dtype=torch.bool)


class BlurryCodec:
    """Loses detail, as a VAE does."""

    def encode(self, images):
        return F.avg_pool2d(images, 2)

    def decode(self, latents):
        return F.interpolate(latents, scale_factor=2, mode="bilinear")


MODEL = PlainModel(None, BlurryCodec(), None)


def through_codec(image):
    return BlurryCodec().decode(BlurryCodec().encode(resize(image[None], SMALL)))[0]


@given(st.integers(1, 9000), st.integers(1, 9000), st.sampled_from([0.01, 0.25, 0.5, 1.0]))
def test_working_size_is_whole_tiles_near_the_budget(height, width, megapixels):
    rows, columns = working_size(height, width, megapixels)
    assert rows % 64 == columns % 64 == 0
    assert 0.3 < rows * columns / (megapixels * 1024**2) < 1.7
    assert (rows <= columns) if height <= width else (rows >= columns)


def test_the_authors_size_is_kept():
    assert working_size(512, 1024, 0.5) == working_size(1024, 2048, 0.5) == (512, 1024)


def test_no_edit_gives_back_the_frame():
    round_trip = through_codec(FRAME)
    assert (restore_detail(FRAME, IDS, round_trip, round_trip) - FRAME).abs().max() < 2e-3


@pytest.mark.parametrize("gain", [0.5, 0.15])
def test_a_dimmed_frame_comes_back_sharp_and_without_sparkle(gain):
    edited = through_codec(FRAME * gain)
    restored = restore_detail(FRAME, IDS, through_codec(FRAME), edited)
    plain = resize(edited[None], FRAME.shape[1:])[0]
    assert F.mse_loss(restored, FRAME * gain) < F.mse_loss(plain, FRAME * gain) / 100


def test_a_two_pixel_pole_survives_its_sky_changing_with_no_shift_or_halo():
    ids = torch.full((375, 621), CLASS["sky"], dtype=torch.uint8)
    ids[:, 301:303], ids[250:] = CLASS["fence"], CLASS["road"]

    def painted(sky, road):
        return torch.where(ids == CLASS["sky"], sky, torch.where(ids == CLASS["road"], road, 0.1)).expand(3, -1, -1)

    frame, target = painted(0.9, 0.3), painted(0.5, 0.6)
    restored = restore_detail(frame, ids, through_codec(frame), through_codec(target))
    around = ids != CLASS["fence"]
    assert (restored - target)[:, around].abs().max() < 0.03
    assert restored[:, :240, 301:303].max() < 0.2


@pytest.mark.parametrize("size", [(375, 621), (5, 7)])
def test_strength_zero_returns_the_frame_exactly(size):
    frames, labels = FRAMES[..., : size[0], : size[1]], replace(LABELS, ids=IDS[None, : size[0], : size[1]])
    latents = encode_frames(MODEL, frames, 0.06)
    assert torch.equal(decode_frames(BlurryCodec(), frames, labels, latents, 1 - latents, STYLED, Strength(0)), frames)
    assert not torch.allclose(
        decode_frames(BlurryCodec(), frames, labels, latents, latents / 2, STYLED, Strength()), frames
    )


@pytest.mark.parametrize("car_id", [UNLABELLED, CLASS["bus"], CLASS["car"]])
def test_what_has_no_style_dims_with_a_dark_frame_and_what_has_one_keeps_it(car_id):
    labels, cars = replace(LABELS, ids=LABELS.ids.masked_fill(CLASS["car"] == IDS, car_id)), CLASS["car"] == IDS
    latents, edited = (encode_frames(MODEL, f, 0.06) for f in (FRAMES, FRAMES.where(cars, 0.2 * FRAMES)))
    result = decode_frames(BlurryCodec(), FRAMES, labels, latents, edited, torch.arange(19) != CLASS["bus"], Strength())
    gain = class_mean(result[0], IDS, "car").mean() / class_mean(FRAME, IDS, "car").mean()
    assert gain > 0.9 if car_id == CLASS["car"] else gain < 0.35


def test_nan_from_the_model_is_an_error_not_a_black_picture():
    latents = encode_frames(MODEL, FRAMES, 0.06)
    with pytest.raises(AstadError, match="--fp32-vae"):
        decode_frames(BlurryCodec(), FRAMES, LABELS, latents, latents * torch.nan, STYLED, Strength())


def test_fidelity_falls_as_edges_move_and_ignores_brightness():
    scores = [fidelity(FRAME, FRAME.roll((shift, shift), (1, 2)), IDS) for shift in (0, 1, 2, 4)]
    assert scores == sorted(scores, reverse=True)
    assert scores[0] == fidelity(FRAME, 0.3 * FRAME + 0.1, IDS) == 1
    assert scores[-1] < 0.4
    assert fidelity(FRAME, frames_and_labels(2, width=621, height=375)[0][0], IDS) < 0.5


@pytest.mark.parametrize("value", [0.0, torch.nan, 0.5])
def test_black_nan_and_flat_results_score_zero(value):
    assert fidelity(FRAME, torch.full_like(FRAME, value), IDS) == 0


@given(st.integers(0, 50), st.integers(1, 6))
def test_merged_class_moments_are_the_whole_images(seed, class_count):
    generator = torch.Generator().manual_seed(seed)
    images = torch.randn(2, 3, 5, 7, generator=generator, dtype=torch.float64)
    labels = torch.randint(class_count, (2, 5, 7), generator=generator, dtype=torch.uint8)
    torch.testing.assert_close(class_moments(images, labels, class_count).merged(dim=1), image_moments(images))


def test_one_photo_is_its_own_mosaic():
    grid = torch.randn(8, 16, 3)
    mosaic = Mosaic([photo(1, "day").labels], 19)
    assert torch.equal(mosaic.join([mosaic.cut(0, grid)]), grid)


def test_pooling_keeps_a_class_that_one_photo_has_in_one_tile():
    maps = [torch.zeros(128, 256, dtype=torch.uint8) for _ in range(9)] + [torch.zeros(192, 64, dtype=torch.uint8)]
    maps[-1][130:190, 2:60] = CLASS["bus"]
    mosaic = Mosaic(maps, 19)
    pooled = mosaic.join([mosaic.cut(index, labels[..., None]) for index, labels in enumerate(maps)])
    assert pooled.shape == (128, 256, 1)
    assert (pooled == CLASS["bus"]).sum() == 60 * 58


def test_the_reference_does_not_grow_with_more_photos_and_keeps_tokens_with_their_labels():
    def prepared(count):
        items = [photo(seed, "day", width=192, height=128) for seed in range(count)]
        # Each latent holds its own labels, so a token that strayed from its label would show.
        latents = [item.labels[4::8, 4::8].double().expand(1, 4, -1, -1) for item in items]
        return prepare_reference(toy_network.denoiser, items, latents, 19, Schedule((1.0, 0.5, 0.2, 0.1, 0.0)), 0)

    one, many = prepared(1), prepared(6)
    sizes = [sum(grid.numel() for grids in r.kept.values() for grid in grids.values()) for r in (one, many)]
    assert sizes[0] == sizes[1] > 0
    assert torch.equal(many.noisy[-1, 0, 0], many.labels.double())
    assert (many.contested == UNLABELLED).all()


def test_the_basis_takes_the_rare_looks_from_a_folder(tmp_path):
    lights = ["day"] * 5 + ["night", "day", "dusk"]
    paths = [tmp_path / f"{index}-{light}.png" for index, light in enumerate(lights)]
    for index, (path, light) in enumerate(zip(paths, lights, strict=True)):
        write_png(path, street_scene(index, light, 128, 64)[0])
    assert sorted(path.stem[2:] for path in choose_photos(paths, 3)) == ["day", "dusk", "night"]
