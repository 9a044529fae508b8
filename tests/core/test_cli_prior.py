from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support.literal_prior import tiny_encoder
from support.prior_scenes import block_scene, write_dataset, write_picture

from astad_core.cli.main import main
from astad_core.images import read_image, write_png
from astad_core.labels.decode import read_labels

BUS = 15


@pytest.fixture(autouse=True)
def workspace(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setattr("astad_core.jobs.styling.load_encoder", tiny_encoder)
    monkeypatch.setenv("ASTAD_PRIOR_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.chdir(tmp_path)
    write_dataset(Path("sim"), 2)
    write_picture(Path("photos/Straße 1.v2.PNG"), block_scene(5, 101, 203)[0])


def astad_prior(*arguments, bank="sim"):
    return main(["prior", "--patches=128", *arguments, "--bank", bank, "--label-format", "trainids"])


def test_a_saved_bank_gives_the_same_maps_as_its_dataset():
    assert astad_prior("photos", "-o", "a", "--save-bank", "bank.safetensors") == 0
    assert astad_prior("photos", "photos/Straße 1.v2.PNG", "-o", "b", bank="bank.safetensors") == 0
    first, second = Path("a/Straße 1.v2.png"), Path("b/Straße 1.v2.png")
    assert (np.array(Image.open(first)) == block_scene(5, 101, 203)[1].numpy()).mean() > 0.95
    ids, classes = read_labels(first)
    assert np.array_equal(ids, Image.open(first)) and np.array_equal(read_image(first), classes.paint(ids))
    assert first.read_bytes() == second.read_bytes()


def test_a_labelled_photo_adds_a_class_that_the_frames_lack(capsys):
    picture, ids = block_scene(5)
    picture[:, 20:70, 140:200], ids[20:70, 140:200] = torch.tensor([1.0, 0, 0])[:, None, None], BUS
    write_picture(Path("own/images/bus.png"), picture)
    write_png(Path("own/labels/bus.png"), ids.numpy())
    assert astad_prior("own/images", "-o", "plain") == 0
    assert astad_prior("own/images", "-o", "taught", "--labelled", "own", "--labelled-format", "trainids") == 0
    assert "own: bus" in capsys.readouterr().out
    plain, taught = (np.array(Image.open(f"{folder}/bus.png")) for folder in ("plain", "taught"))
    assert BUS not in plain and (taught[25:65, 145:195] == BUS).all()


def test_a_rerun_works_but_never_replaces_a_corrected_map(capsys):
    assert astad_prior("photos", "-o", "out") == astad_prior("photos", "-o", "out") == 0
    corrected = next(Path("out").iterdir())
    write_png(corrected, np.array(Image.open(corrected)) + 1)
    before = corrected.read_bytes()
    assert astad_prior("photos", "-o", "out") == 1
    assert "holds other labels" in capsys.readouterr().err
    assert corrected.read_bytes() == before


def test_a_damaged_photo_is_skipped_and_fails_the_run(capsys):
    Path("photos/Broken.jpg").write_bytes(b"damaged")
    assert astad_prior("photos", "-o", "out") == 1
    assert "Broken.jpg" in capsys.readouterr().err and len(list(Path("out").iterdir())) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sim/images/0.png -o sim/images", "holds the photo"),
        ("sim/images/0.png -o sim/labels", "which this run reads"),
        ("photos -o photos/maps", "which this run reads"),
        ("sim/images sim/labels -o out", "both be written"),
        ("photos -o model.safetensors", "is a file"),
        ("photos -o out --save-bank sim/images/0.png", "must name a .safetensors"),
        ("photos -o out --save-bank model.safetensors", "is not a bank"),
        ("photos -o out --frames 0", "at least 1"),
        ("photos -o out --patches 99999", "from 64 to 8192"),
        ("missing.jpg -o out", "does not exist"),
    ],
)
def test_refusals_leave_every_file_alone(arguments, message, capsys):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    Path("model.safetensors").write_bytes(b"weights")
    before = files()
    assert astad_prior(*arguments.split()) == 1
    assert message in capsys.readouterr().err and files() == before
