"""The gap: its arithmetic on made-up features, its behaviour with the real encoder, and the command."""

import argparse
import json

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.streets import frames_and_labels, photos
from torchvision.transforms.functional import gaussian_blur

from astad_core.cli import gap as command
from astad_core.errors import AstadError
from astad_core.images import write_png
from astad_core.labels.classes import CITYSCAPES, UNLABELLED, ClassSet
from astad_core.prior.encoder import load_encoder
from astad_core.scenes import street_scene
from astad_core.scores.gap import compare_features, measure_gaps
from astad_core.scores.gap_features import GAP_ENCODER, Features
from astad_core.scores.gap_report import gap_table, verdict
from astad_core.transfer.color import color_transfer

TWO = ClassSet(("floor", "wall"), ((0, 0, 0), (1, 1, 1)))


def made_up(seed, pictures, wall_shift=0.0):
    """Patches of variance 1, half of which is shared within a picture."""
    random = torch.Generator().manual_seed(seed)
    patches = sum(torch.randn(pictures, 2, count, 64, generator=random) for count in (1, 20)) / 2**0.5
    patches[:, 1] += wall_shift
    sums = torch.cat([patches.sum(2), patches.sum((1, 2))[:, None]], dim=1)
    return Features(torch.tensor([20.0, 20, 40]).expand(pictures, -1), sums, patches.square().sum((1, 2)))


def test_the_gap_is_the_squared_shift_in_percent_of_the_variance():
    (gap,) = compare_features([made_up(0, 200, wall_shift=0.5)], made_up(1, 200), TWO).datasets
    assert gap.by_class == {"floor": pytest.approx(0, abs=0.5), "wall": pytest.approx(25, abs=2)}
    assert gap.gap == pytest.approx(12.5, abs=1)


@pytest.mark.parametrize("pictures", [8, 40])
def test_a_small_sample_is_no_further_and_the_noise_is_the_real_spread(pictures):
    gaps = [
        compare_features([made_up(seed, pictures, 0.7)], made_up(100 + seed, pictures), TWO).datasets[0]
        for seed in range(30)
    ]
    values, noises = torch.tensor([(gap.gap, gap.noise) for gap in gaps]).T
    assert values.mean() == pytest.approx(24.5, abs=3.5)
    assert 0.6 < noises.mean() / values.std() < 1.7


@given(st.integers(0, 1000), st.integers(1, 12), st.integers(1, 12))
@settings(max_examples=20, deadline=None, derandomize=True)
def test_any_number_of_pictures_gives_finite_figures_and_a_copy_no_change(seed, frame_count, photo_count):
    frames = made_up(seed, frame_count, 0.3)
    gaps = compare_features([frames, frames], made_up(seed + 1, photo_count), TWO)
    first, copy = gaps.datasets
    assert copy == first
    assert (copy.change, copy.change_noise, verdict(copy)) == (0, 0, "no clear change")
    assert (gaps.floor is None) == (photo_count < 4)
    assert "nan" not in gap_table(gaps, ["a", "b"])


@pytest.fixture(scope="module")
def encoder():
    return load_encoder(GAP_ENCODER)


def test_restyling_closes_the_gap_and_neither_blur_nor_noise_does(encoder):
    reference, (frames, labels) = photos(*["dusk"] * 4), frames_and_labels(1, 2, 3)
    noise = 0.06 * torch.randn(frames.shape, generator=torch.Generator().manual_seed(0))
    versions = frames, color_transfer(frames, labels, reference), gaussian_blur(frames, 13, 2), frames + noise
    real = [(photo.pixels, photo.labels) for photo in reference.items]
    gaps = measure_gaps([zip(version, labels.ids, strict=True) for version in versions], real, CITYSCAPES, encoder)
    assert [verdict(gap) for gap in gaps.datasets[1:]] == ["closer", "further", "further"]
    assert gaps.floor.gap < gaps.datasets[1].gap
    assert {"road", "sky", "building"} <= gaps.datasets[0].by_class.keys()


def test_frames_with_no_labels_are_compared_whole(encoder):
    none = torch.full((1, 1), UNLABELLED, dtype=torch.uint8)
    lights = enumerate(["day", "night", "night"])
    day, night, real = ([(frames_and_labels(seed, light=light)[0][0], none)] for seed, light in lights)
    far, close = measure_gaps([day, night], real, CITYSCAPES, encoder).datasets
    assert far.by_class == {}
    assert far.gap > 2 * close.gap


def run(*arguments):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return command.run(parser.parse_args([*map(str, arguments), "--label-format", "trainids"]))


@pytest.fixture
def folders(tmp_path):
    for seed in range(2):
        for name, light in (("day", "day"), ("&dusk", "dusk")):
            for part, pixels in zip(("images", "labels"), street_scene(seed, light, 256, 128), strict=True):
                write_png(tmp_path / name / part / f"{seed}.png", pixels)
        write_png(tmp_path / "photos" / f"{seed}.png", street_scene(7 + seed, "dusk", 256, 128)[0])
    return tmp_path / "day", tmp_path / "&dusk", "--photos", tmp_path / "photos", "-o", tmp_path / "out"


def test_the_command_lists_datasets_in_order_and_writes_a_page(folders, capsys):
    assert run(*folders) == 0
    day, dusk = json.loads((folders[-1] / "results.json").read_text())["datasets"]
    assert (day["path"], dusk["path"]) == tuple(map(str, folders[:2]))
    assert day["gap"] > 2 * dusk["gap"]
    assert f"{day['gap']:.2f}" in capsys.readouterr().out
    page = (folders[-1] / "report.html").read_text("utf-8")
    assert "&amp;dusk" in page
    assert f"{dusk['gap']:.2f}" in page
    for name in ("results.json", "report.html"):
        command.require_replaceable(folders[-1] / name, "gap")


def test_the_command_spares_a_users_file_and_names_a_black_photo(folders):
    write_png(folders[3] / "cap.png", 0 * street_scene(0, "day", 64, 32)[0])
    with pytest.raises(AstadError, match=r"cap\.png is black or flat"):
        run(*folders)
    folders[-1].mkdir()
    (folders[-1] / "results.json").write_text("{}")
    with pytest.raises(AstadError, match="did not write it"):
        run(*folders)
