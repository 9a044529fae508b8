"""Restyling from Python, and adding a method."""

import copy
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from PIL import Image
from support.datasets import manifest_of, write_dataset, write_photos
from torch.utils.data import DataLoader

from astad_core import AstadError, Restyle
from astad_core.cli.main import main
from astad_core.images import read_image, write_png
from astad_core.scenes import street_scene
from astad_core.segment.plain_color import PlainColor
from astad_core.transfer.methods import METHODS
from astad_core.transfer.restyler import Look, Restyler

pytestmark = pytest.mark.usefixtures("quick_prior")

RGB, IDS = street_scene(9, "day", 96, 64)


@pytest.fixture
def files(tmp_path):
    return write_photos(tmp_path / "photos", "dusk", "night", "overcast"), write_dataset(tmp_path / "sim", ["a", "b/c"])


@pytest.fixture
def restyle(files):
    return Restyle(*files)


def astad(*arguments):
    return main(list(map(str, arguments)))


def test_python_gives_the_commands_pixels(files, tmp_path):
    photos, sim = files
    options = ("--reference", photos, "--method", "color", "--combine", "hallucinate", "--seed", 3, "--strength", 0.8)
    assert astad("batch", sim, *options, "-o", tmp_path / "out") == 0
    for bank in (str(sim), tmp_path / "out/bank.safetensors"):
        restyle = Restyle(str(photos), bank, combine="hallucinate", seed=3, strength=0.8, label_format="trainids")
        image, _ = restyle(sim / "images/b/c.png", sim / "labels/b/c.png", name="b/c")
        assert np.array_equal(image, read_image(tmp_path / "out/images/b/c.png"))

    frame = (sim / "images/a.png", sim / "labels/a.png", "--bank", tmp_path / "out/bank.safetensors")
    assert astad("transfer", *frame, *options, "-o", tmp_path / "a.png") == 0
    assert np.array_equal(read_image(tmp_path / "a.png"), read_image(tmp_path / "out/images/a.png"))


def test_every_kind_of_picture_comes_back_as_it_went_in(restyle):
    expected, labels = restyle(RGB, IDS, name="x")
    assert (labels is IDS, expected.dtype, expected.shape) == (True, np.uint8, RGB.shape)
    assert np.abs(expected.astype(int) - RGB).mean() > 5
    tensor, ids = torch.from_numpy(RGB).permute(2, 0, 1), torch.from_numpy(IDS).long()

    picture = restyle(Image.fromarray(RGB), Image.fromarray(IDS), "x")[0]
    assert isinstance(picture, Image.Image)
    assert np.array_equal(picture, expected)
    assert np.array_equal(restyle(tensor, ids[None], "x")[0].permute(1, 2, 0), expected)
    assert np.abs(restyle(RGB / 255, IDS, "x")[0] * 255 - expected).max() < 0.6
    batch = restyle(torch.stack([tensor] * 2).double() / 255, torch.stack([ids] * 2), ["y", "x"])[0]
    assert (batch.dtype, batch.shape) == (torch.float64, (2, *tensor.shape))
    assert np.abs(batch[1].permute(1, 2, 0).numpy() * 255 - expected).max() < 0.6
    assert restyle(np.stack([RGB] * 3)[:, :, ::-1], np.stack([IDS] * 3)[:, :, ::-1])[0].shape == (3, *RGB.shape)


def test_it_composes_with_torchvision(restyle):
    v2, tv_tensors = (pytest.importorskip(f"torchvision.{name}") for name in ("transforms.v2", "tv_tensors"))
    image, mask = v2.Compose([v2.ToImage(), restyle, v2.CenterCrop(32)])(Image.fromarray(RGB), tv_tensors.Mask(IDS))
    assert (type(image), image.shape, mask.shape) == (tv_tensors.Image, (3, 32, 32), (32, 32))


@pytest.mark.parametrize(
    ("image", "labels", "message"),
    [
        (RGB[..., 0], IDS, "must be RGB"),
        (RGB / 255 * 4 - 2, IDS, "before normalising"),
        (RGB, IDS / 255, "whole class id"),
        (RGB, IDS + 20, "class ids run from 0 to 18"),
        (RGB, IDS[1:], "96×64 but its labels"),
    ],
)
def test_a_mistake_is_named(restyle, image, labels, message):
    with pytest.raises(AstadError, match=message):
        restyle(image, labels)


def test_an_option_of_another_method_is_an_error(files):
    with pytest.raises(AstadError, match="no use for `steps`"):
        Restyle(*files, steps=4)


@dataclass
class OneFrame:
    transform: Restyle

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return self.transform(RGB, IDS)


@pytest.mark.parametrize("persistent", [False, True])
def test_a_data_loader_gets_a_new_look_in_each_worker_and_epoch_and_a_seed_repeats_them(files, persistent):
    for index, tint in enumerate(np.eye(3, dtype=np.uint8)):  # Three photos of one look, to be mixed
        write_png(files[0] / f"alike/{index}.png", street_scene(2, "dusk", 128, 64)[0].clip(0, 240) + 6 * tint)
    restyle = Restyle(files[0] / "alike", files[1])

    def two_epochs():
        seeded = torch.Generator().manual_seed(0)
        loader = DataLoader(OneFrame(restyle), num_workers=2, persistent_workers=persistent, generator=seeded)
        return [image.numpy().tobytes() for _ in range(2) for image, _ in loader]

    looks = two_epochs()
    assert len(set(looks)) == 4
    assert two_epochs() == looks


def test_it_can_be_sent_to_a_worker_that_is_spawned(restyle):
    assert np.array_equal(copy.deepcopy(restyle)(RGB, IDS, "x")[0], restyle(RGB, IDS, "x")[0])
    assert b"transformers" not in pickle.dumps(restyle)  # The encoder stays behind.


@dataclass(frozen=True, kw_only=True)
class Exposure(Restyler):
    """A whole third method: it gives each frame the photos' mean brightness."""

    version = 1

    def prepare(self, photos):
        return Look(photos)

    def fit(self, look, frames, labels):
        wanted = torch.stack([photo.pixels.mean() for photo in look.photos.items]).mean()
        return 1 + self.strength * (wanted / frames.mean((1, 2, 3), keepdim=True) - 1)

    def apply(self, fit, frames, labels):
        return (fit * frames).clamp(0, 1)


def test_a_third_method_needs_one_class_and_one_line(files, tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "exposure", Exposure)
    photos, sim = files
    options = ("--reference", photos / "night.png", "--method", "exposure")
    assert astad("batch", sim, *options, "-o", tmp_path / "out") == 0
    assert astad("transfer", sim / "images/a.png", sim / "labels/a.png", *options, "-o", tmp_path / "a.png") == 0
    image, _ = Restyle(photos / "night.png", sim, "exposure")(sim / "images/a.png", sim / "labels/a.png")
    assert abs(image.mean() - read_image(photos / "night.png").mean()) < 1
    assert all(np.array_equal(read_image(tmp_path / name), image) for name in ("a.png", "out/images/a.png"))
    assert manifest_of(tmp_path / "out")["settings"]["method"] == "exposure"


def test_transfer_replaces_its_own_picture_and_no_other(files, tmp_path, capsys):
    photos, sim = files
    command = ("transfer", sim / "images/a.png", sim / "labels/a.png", "--reference", photos, "--method", "color", "-o")
    assert [astad(*command, tmp_path / "a.png") for _ in range(2)] == [0, 0]
    other = sim / "labels/b/c.png"
    before = other.read_bytes()
    assert astad(*command, other) == 1
    assert ("did not write it" in capsys.readouterr().err, other.read_bytes()) == (True, before)


def test_a_method_that_gives_nan_is_refused_before_bytes_hide_it(files):
    class Spoilt(PlainColor):
        def apply(self, fit, frames, labels):
            return frames.where(frames > 0.3, torch.nan)

    with pytest.raises(AstadError, match="NaN"):
        Restyle(*files, method=Spoilt())(RGB, IDS)
