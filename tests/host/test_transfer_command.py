"""`astad transfer` and `astad demo`, over HTTP, with real DINOv2 and the real VAE."""

import numpy as np
import psutil
import pytest
from support.datasets import start_astad, wait_until, write_dataset, write_photos

from astad_core.cli.main import main
from astad_core.images import read_image, write_png
from astad_core.labels.classes import CITYSCAPES
from astad_core.scenes import street_scene

QUICK = ("--steps", 4, "--megapixels", 0.01)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, bank):
    root = tmp_path_factory.mktemp("transfer")
    write_dataset(root, ["früh 1"], size=(311, 187))
    photo = write_photos(root, "night") / "night.png"
    return root / "images/früh 1.png", root / "labels/früh 1.png", "--reference", photo, "--bank", bank


def test_color_gives_the_photos_light_at_the_frames_size_as_it_does_without_comfyui(astad, inputs, tmp_path):
    status, said = astad("transfer", *inputs, "--method", "color", "-o", tmp_path / "out.png")
    result, frame, photo = map(read_image, (tmp_path / "out.png", inputs[0], inputs[3]))
    assert status == 0
    assert "No photo shows:" in said
    assert result.shape == frame.shape
    assert abs(result.mean() - photo.mean()) < 0.2 * abs(frame.mean() - photo.mean())
    assert main(["transfer", *map(str, inputs), "--method", "color", "-o", str(tmp_path / "here.png")]) == 0
    assert np.array_equal(read_image(tmp_path / "here.png"), result)


@pytest.mark.parametrize("strength", [0, 1])
def test_the_full_method_runs_and_strength_zero_returns_the_file(astad, inputs, server, tmp_path, strength):
    options = ("--checkpoint", server.checkpoint, *QUICK, "--strength", strength)
    assert astad("transfer", *inputs, *options, "-o", tmp_path / "out.png")[0] == 0
    assert np.array_equal(read_image(tmp_path / "out.png"), read_image(inputs[0])) == (strength == 0)


def test_a_missing_checkpoint_never_swaps_the_method(astad, inputs, tmp_path):
    status, said = astad("transfer", *inputs, "-o", tmp_path / "out.png")
    assert status == 1
    assert "--checkpoint FILE.safetensors" in said
    assert not (tmp_path / "out.png").exists()


def test_labels_that_the_user_trusts_are_not_refused_by_the_server(astad, inputs, tmp_path):
    for name, pixels in zip(("frame", "ids"), street_scene(1, "day", 192, 96), strict=True):
        write_png(tmp_path / f"{name}.png", pixels[::-1])
    arguments = (tmp_path / "frame.png", tmp_path / "ids.png", *inputs[2:], "--label-format", "trainids")
    arguments += ("--method", "color", "-o", tmp_path / "out.png")
    status, said = astad("transfer", *arguments)
    assert (status, "set --trust-labels" in said) == (1, True), said
    assert astad("transfer", *arguments, "--trust-labels")[0] == 0


def test_bad_input_is_named(astad, inputs, tmp_path):
    frame, _, *rest = inputs
    write_png(tmp_path / "small.png", np.full((9, 9), 255, np.uint8))
    out = ("--method", "color", "-o", tmp_path / "out.png")
    cases = {
        "does not exist": (frame, tmp_path / "none.png", *rest, *out),
        "are 9×9": (frame, tmp_path / "small.png", *rest, *out, "--label-format", "trainids"),
        "one of the inputs": (*inputs, "-o", frame),
        "must end in .png": (*inputs, "-o", tmp_path / "out.jpg"),
        "no class 'skyy'": (*inputs, *out, "--class-strengths", "skyy: 1"),
        "between 0 and 1": (*inputs, *out, "--strength", 7),
        "not a .safetensors": (*inputs, *out, "--checkpoint", "model.ckpt"),
    }
    for message, arguments in cases.items():
        status, said = astad("transfer", *arguments)
        assert (status, message in said) == (1, True), said


def test_own_classes_reach_the_server(astad, tmp_path):
    rgb, ids = street_scene(1, "day", 192, 96)
    write_png(tmp_path / "frame.png", rgb)
    write_png(tmp_path / "ids.png", np.where(ids == CITYSCAPES.names.index("sky"), 40, 90).astype(np.uint8))
    (tmp_path / "table.csv").write_text("id,class\n40,heavens\n90,earth\n")
    files = (tmp_path / "frame.png", tmp_path / "ids.png", "--reference", write_photos(tmp_path / "photos", "night"))
    options = ("--label-format", tmp_path / "table.csv", "--method", "color", "--class-strengths", "heavens: 0")
    assert astad("transfer", *files, *options, "-o", tmp_path / "out.png")[0] == 0
    unchanged = (read_image(tmp_path / "out.png") == rgb).all(-1)
    sky = ids == CITYSCAPES.names.index("sky")
    assert (unchanged[sky].all(), unchanged[~sky].mean() < 0.02) == (True, True)


def test_the_demo_keeps_its_colour_picture_without_a_checkpoint_and_adds_the_full_method_with_one(
    astad, server, tmp_path
):
    status, said = astad("demo", "-o", tmp_path)
    assert (status, "The full method did not run" in said, "--checkpoint" in said) == (0, True, True)
    assert [path.name for path in tmp_path.iterdir()] == ["color.png"]
    assert astad("demo", "-o", tmp_path, "--checkpoint", server.checkpoint, *QUICK)[0] == 0
    assert read_image(tmp_path / "astad.png").shape == read_image(tmp_path / "color.png").shape


def test_a_server_that_the_command_started_listens_on_loopback_and_dies_with_it(inputs, tmp_path):
    with start_astad(
        "transfer", *inputs, "--method", "color", "--comfyui-arg=--cpu", "-o", tmp_path / "out.png"
    ) as command:

        def listeners():
            found = [(child, c) for child in psutil.Process(command.pid).children() for c in _connections(child)]
            return [(child, connection.laddr.ip) for child, connection in found if connection.status == "LISTEN"]

        wait_until(listeners)
        ((comfyui, address),) = listeners()
        command.kill()
    assert address == "127.0.0.1"
    wait_until(lambda: not comfyui.is_running() or comfyui.status() == psutil.STATUS_ZOMBIE, 30)


def _connections(process):
    try:
        return process.net_connections()
    except psutil.Error:  # A short-lived child
        return []
