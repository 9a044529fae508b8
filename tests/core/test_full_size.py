"""Working size, fidelity and pooling."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import toy_network
from support.streets import CLASS, frames_and_labels, photo

from astad_core.images import write_png
from astad_core.labels.classes import UNLABELLED
from astad_core.scenes import street_scene
from astad_core.transfer.choosing import choose_photos
from astad_core.transfer.diffusion.mosaic import Mosaic
from astad_core.transfer.diffusion.reference import prepare_reference
from astad_core.transfer.diffusion.schedule import Schedule
from astad_core.transfer.fidelity import fidelity
from astad_core.transfer.moments import class_moments, image_moments
from astad_core.transfer.sizing import working_size

FRAMES, LABELS = frames_and_labels(1, width=621, height=375)
FRAME, IDS = FRAMES[0], LABELS.ids[0]


@given(st.integers(1, 9000), st.integers(1, 9000), st.sampled_from([0.01, 0.25, 0.5, 1.0]))
def test_working_size_is_whole_tiles_near_the_budget(height, width, megapixels):
    rows, columns = working_size(height, width, megapixels)
    assert rows % 64 == columns % 64 == 0
    assert 0.3 < rows * columns / (megapixels * 1024**2) < 1.7
    assert (rows <= columns) if height <= width else (rows >= columns)


def test_the_authors_size_is_kept():
    assert working_size(512, 1024, 0.5) == working_size(1024, 2048, 0.5) == (512, 1024)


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
