from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.literal_prior import tiny_encoder
from support.prior_scenes import block_scene, write_dataset, write_picture

from astad_core.cli import prior
from astad_core.cli.main import main
from astad_core.images import read_image, write_png


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.setattr(prior, "load_encoder", tiny_encoder)
    monkeypatch.chdir(tmp_path)
    write_dataset(Path("sim"), 2)
    write_picture(Path("photos/Straße 1.v2.PNG"), block_scene(5, 101, 203)[0])


def astad_prior(*arguments, bank="sim"):
    return main(["prior", *arguments, "--bank", bank, "--label-format", "trainids"])


def test_a_saved_bank_gives_the_same_maps_as_its_dataset():
    assert astad_prior("photos", "-o", "a", "--save-bank", "bank.safetensors") == 0
    assert astad_prior("photos", "photos/Straße 1.v2.PNG", "-o", "b", bank="bank.safetensors") == 0
    first, second = Path("a/Straße 1.v2.png"), Path("b/Straße 1.v2.png")
    assert (np.array(Image.open(first)) == block_scene(5, 101, 203)[1].numpy()).mean() > 0.95
    assert first.read_bytes() == second.read_bytes()


def test_a_rerun_works_but_never_replaces_a_corrected_map(capsys):
    assert astad_prior("photos", "-o", "out") == astad_prior("photos", "-o", "out") == 0
    corrected = next(Path("out").iterdir())
    write_png(corrected, read_image(corrected)[..., 0] + 1)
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
