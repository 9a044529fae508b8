"""`--mirror`, `--variants`, frames without label maps, and clips."""

import json
import shutil
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.datasets import contents, write_dataset, write_photos

from astad_core.cli.main import main
from astad_core.images import read_image, write_png
from astad_core.jobs.anchors import SPACING, Anchors, anchor_weights
from astad_core.labels.dataset import open_dataset
from astad_core.scenes import street_scene
from astad_core.transfer.photos import COMBINATIONS

pytestmark = pytest.mark.usefixtures("quick_prior")

CITYSCAPES_IDS = np.array([7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33], np.uint8)
PAN, WINDOW = 3, 192  # Pixels a frame, and the window's width


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def batch(tmp_path, out, capsys):
    photos = write_photos(tmp_path / "photos", "dusk", "night", "overcast")

    def run(source, *options, into=out):
        arguments = ("batch", source, "--reference", photos, "--method", "color", "-o", into, *options)
        return main(list(map(str, arguments))), "".join(capsys.readouterr())

    return run


@pytest.fixture
def cityscapes(tmp_path):
    root = tmp_path / "cityscapes"
    for seed, split in enumerate(("train", "train", "val")):
        rgb, ids = street_scene(seed, "day", 192, 96)
        key = f"{split}/ulm/ulm_{seed:06}_000019"
        write_png(root / f"leftImg8bit/{key}_leftImg8bit.png", rgb)
        write_png(root / f"gtFine/{key}_gtFine_labelIds.png", CITYSCAPES_IDS[ids])
        Image.fromarray(CITYSCAPES_IDS[ids].astype(np.uint16) * 1000).save(
            root / f"gtFine/{key}_gtFine_instanceIds.png"
        )
        (root / f"gtFine/{key}_gtFine_polygons.json").write_text(json.dumps({"objects": [seed]}))
    for name in ("README", "manifest.json", "report.html"):
        (root / name).write_text("{}")
    return root


@pytest.fixture
def boxes(tmp_path):
    """A detector's dataset, as Ultralytics lays it out."""
    root = tmp_path / "boxes"
    for kind in ("images", "labels"):
        (root / kind / "train").mkdir(parents=True)
    for seed, name in enumerate("abc"):
        Image.fromarray(street_scene(seed, "day", 192, 96)[0]).save(root / f"images/train/{name}.jpg")
        (root / f"labels/train/{name}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    (root / "data.yaml").write_text("train: images/train\nnames: [car]\n")
    return root


def tree(folder):
    return {name: digest for name, digest in contents(folder).items() if not name.startswith(".")}


def changed(source, mirror):
    before, after = tree(source), tree(mirror)
    assert before.keys() == after.keys()
    return sorted(name for name in before if before[name] != after[name])


def test_a_mirror_differs_from_its_source_in_its_pictures_alone(batch, cityscapes, out):
    assert batch(cityscapes, "--mirror")[0] == 0
    assert changed(cityscapes, out) == [name for name in tree(cityscapes) if name.startswith("leftImg8bit/")]
    assert (out / ".astad/report.html").exists()
    assert [frame.name for frame in open_dataset(out).frames] == [
        frame.name for frame in open_dataset(cityscapes).frames
    ]

    datasets = pytest.importorskip("torchvision.datasets")
    kinds = ["semantic", "instance", "polygon"]
    source, mirror = (datasets.Cityscapes(root, "val", target_type=kinds)[0] for root in (cityscapes, out))
    assert all(np.array_equal(*pair) for pair in zip(source[1], mirror[1], strict=True))


def test_a_mirror_has_the_plain_outputs_pixels_and_follows_its_source(batch, cityscapes, out, tmp_path):
    batch(cityscapes, into=tmp_path / "plain")
    batch(cityscapes, "--mirror")
    assert sorted(contents(out / "leftImg8bit").values()) == sorted(contents(tmp_path / "plain/images").values())

    (cityscapes / "README").write_text("changed")
    for path in cityscapes.glob("*/val/ulm/*"):
        path.unlink()
    assert batch(cityscapes, "--mirror")[0] == 0
    assert len(changed(cityscapes, out)) == 2
    assert len(contents(out / ".set-aside")) == 4


def test_a_picture_that_fails_is_not_passed_off_as_restyled(batch, boxes, out):
    (boxes / "images/train/b.jpg").write_bytes((boxes / "images/train/b.jpg").read_bytes()[:700])
    assert "2 done, 1 failed" in batch(boxes, "--mirror")[1]
    assert tree(boxes).keys() - tree(out).keys() == {"images/train/b.jpg"}


def test_frames_without_label_maps_get_one_change_or_the_priors_labels(batch, boxes, tmp_path):
    batch(write_dataset(tmp_path / "sim", ["a", "b"]), into=tmp_path / "learnt")
    night = ("--mirror", "--reference", tmp_path / "photos/night.png")
    assert "one overall change" in batch(boxes, *night, into=tmp_path / "overall")[1]
    bank = ("--bank", tmp_path / "learnt/bank.safetensors")
    assert "the prior labels them" in batch(boxes, *night, *bank, into=tmp_path / "by class")[1]

    wanted, wanted_ids = street_scene(51, "night", 224, 128)
    sky, errors = street_scene(0, "day", 192, 96)[1] == 10, []
    for name in ("overall", "by class"):
        assert changed(boxes, tmp_path / name) == [f"images/train/{frame}.jpg" for frame in "abc"]
        with Image.open(tmp_path / name / "images/train/a.jpg") as picture:
            assert picture.format == "JPEG"
            errors.append(abs(np.median(np.asarray(picture)[sky]) - np.median(wanted[wanted_ids == 10])))
    assert errors[1] < errors[0] / 2


def test_without_mirror_such_frames_are_refused_and_so_is_a_part_of_a_tree(batch, boxes, cityscapes, out):
    status, said = batch(boxes)
    assert (status, "--mirror" in said) == (1, True), said
    status, said = batch(cityscapes / "leftImg8bit/train", "--mirror")
    assert (status, "Name the whole dataset" in said, out.exists()) == (1, True, False), said


@pytest.mark.parametrize("combination", COMBINATIONS)
def test_variants_all_differ_and_the_first_is_the_usual_one(batch, tmp_path, out, combination):
    sim = write_dataset(tmp_path / "sim", ["a", "look-1/a"])
    batch(sim, "--combine", combination, into=tmp_path / "one")
    assert batch(sim, "--combine", combination, "--variants", 3)[0] == 0
    assert len(open_dataset(out)) == len(set(contents(out / "images").values())) == 6
    assert contents(out / "images/look-1") == contents(tmp_path / "one/images")
    assert contents(out / "labels/look-3") == contents(tmp_path / "one/labels")


def test_each_variant_of_a_mirror_is_a_whole_dataset_and_too_few_photos_are_refused(batch, boxes, out):
    status, said = batch(boxes, "--mirror", "--variants", 9)
    assert (status, "lower --variants" in said) == (1, True), said
    assert batch(boxes, "--mirror", "--variants", 2)[0] == 0
    assert [len(changed(boxes, out / f"look-{number}")) for number in (1, 2)] == [3, 3]


@given(st.integers(1, 500))
def test_the_anchors_weights_move_slowly(place):
    now, before = anchor_weights(place), anchor_weights(place - 1)
    assert sum(now.values()) == pytest.approx(1)
    assert max(abs(now.get(anchor, 0) - before.get(anchor, 0)) for anchor in now | before) <= 1 / SPACING + 1e-9


def write_pan(root, cameras=("",), count=2 * SPACING + 4):
    """A window that pans over one wide street. Each camera looks a little further right."""
    rgb, ids = street_scene(3, "day", 448, 96)
    for offset, camera in enumerate(cameras):
        for index in range(count):
            left = 64 * offset + PAN * index
            for kind, pixels in (("images", rgb), ("labels", ids)):
                write_png(root / kind / camera / f"{index:04}.png", pixels[:, left : left + WINDOW])
    return root


def scene_changes(first, second, shift):
    """The mean change of the points that both pictures show, away from their borders."""
    first, second = (read_image(path).astype(int) for path in (first, second))
    return np.abs(first[:, shift:] - second[:, :-shift])[:, 8:-8].mean()


@pytest.mark.parametrize("combination", COMBINATIONS)
def test_a_drive_is_steady_whatever_the_chunks_and_resumes(batch, tmp_path, out, combination):
    drive = write_pan(tmp_path / "drive")
    batch(write_dataset(tmp_path / "sim", ["a", "b"]), into=tmp_path / "learnt")
    options = ("--combine", combination, "--label-format", "trainids", "--bank", tmp_path / "learnt/bank.safetensors")
    assert batch(drive, *options)[0] == 0
    frames = sorted((out / "images").iterdir())
    assert max(scene_changes(*pair, PAN) for pair in pairwise(frames)) < 1

    again = shutil.copytree(out, tmp_path / "again")
    for index in (0, 7, 30, 31):
        (again / "images" / frames[index].name).unlink()
    batch(drive, *options, "--chunk", 3, into=again)
    assert contents(again) == contents(out)


@pytest.mark.parametrize("length", [2, SPACING, SPACING + 1, 2 * SPACING + 4])
def test_anchors_lie_in_the_clip_and_its_end_holds_the_last(tmp_path, length):
    drive = open_dataset(write_pan(tmp_path / "drive", count=length), "trainids")
    weights = list(map(Anchors(drive).around, drive.frames))
    assert all(sum(own.values()) == pytest.approx(1) for own in weights)
    assert len({anchor for own in weights for anchor in own}) == len(range(0, length, SPACING))
    assert weights[-1] == weights[(length - 1) // SPACING * SPACING]


def test_the_cameras_of_one_instant_get_the_same_change(batch, tmp_path, out):
    rig = write_pan(tmp_path / "rig", ("left", "right"), count=4)
    assert batch(rig, "--combine", "one_per_frame", "--label-format", "trainids")[0] == 0
    for left in (out / "images/left").iterdir():
        assert scene_changes(left, out / "images/right" / left.name, 64) < 0.5


def test_unrelated_frames_with_running_numbers_keep_their_variety(batch, tmp_path, out):
    sim = write_dataset(tmp_path / "sim", [f"{index:04}" for index in range(8)])
    batch(sim, "--combine", "one_per_frame")
    assert np.ptp([read_image(path).mean() for path in (out / "images").iterdir()]) > 40
