"""Labels that decode without an error, and are wrong."""

import numpy as np
import pytest
from PIL import Image
from support.label_files import ALL_CITYSCAPES_IDS, CARLA_TAGS, recoded, save, street, street_dataset, write_files

from astad_core.cli.main import main
from astad_core.errors import AstadError
from astad_core.images.turning import turn_back
from astad_core.labels.classes import CITYSCAPES
from astad_core.labels.dataset import open_dataset
from astad_core.labels.plausibility import dataset_doubts, read_checked_frame, read_checked_labels, require_plausible
from astad_core.labels.street import Heights

OWN_IDS = {10: 0, 2: 1, 5: 2, 0: 3, 1: 4, 8: 5, 7: 6, 4: 7, 13: 8, 11: 9}


def smoothly_resized(ids):
    larger = Image.fromarray(recoded(ids, ALL_CITYSCAPES_IDS)).resize((257, 129), Image.Resampling.NEAREST)
    return np.array(larger.resize((128, 64), Image.Resampling.BILINEAR))


def check(root, *options):
    return main(["check", str(root), "-o", str(root.parent / "report"), *options])


@pytest.mark.parametrize(
    ("labels", "label_format", "cause"),
    [
        (smoothly_resized, "cityscapes", "resized smoothly"),
        (lambda ids: street(9)[1], "trainids", "do not fit their pictures"),
        (lambda ids: np.roll(ids, (4, 5), (0, 1)), "trainids", "do not fit their pictures"),
        (lambda ids: recoded(ids, CARLA_TAGS), "cityscapes", "most pixels .* are unlabelled.* to carla-0.9.14"),
        (lambda ids: recoded(ids, CARLA_TAGS), "carla-0.9.13", "do not look like a street.* to carla-0.9.14"),
        (lambda ids: recoded(ids, [10, *range(1, 10), 0, *range(11, 19)]), "trainids", "sky lies under the road"),
        (lambda ids: recoded(ids, OWN_IDS, 255), "trainids", "road lies overhead"),
    ],
)
def test_wrong_labels_stop_a_batch_and_fail_the_check(tmp_path, capsys, labels, label_format, cause):
    root = street_dataset(tmp_path / "data", labels=labels)
    with pytest.raises(AstadError, match=cause) as refusal:
        require_plausible(open_dataset(root, label_format))
    assert check(root, "--label-format", label_format) == 1
    assert str(refusal.value)[:80] in capsys.readouterr().out
    if "do not fit" not in cause:
        with pytest.raises(AstadError, match=cause):
            read_checked_labels(root / "labels/0.png", label_format)


def test_one_frame_with_the_wrong_labels_is_named(tmp_path, capsys):
    root = street_dataset(tmp_path / "data")
    save(root / "labels/2.png", np.roll(street(2)[1], (4, 5), (0, 1)))
    assert check(root) == 1 and "do not fit their pictures: 1\n" in capsys.readouterr().out
    with pytest.raises(AstadError, match=r"labels/2\.png do not fit their pictures"):
        read_checked_frame(root / "images/2.png", root / "labels/2.png")


def test_sparse_labels_are_mentioned_but_allowed(tmp_path):
    dataset = open_dataset(street_dataset(tmp_path, labels=lambda ids: recoded(ids, {13: 13}, 255)), "trainids")
    require_plausible(dataset)
    assert "most pixels" in dataset_doubts(dataset)[0].message


@pytest.mark.parametrize(
    ("labels", "palette", "cause"),
    [
        (lambda ids: recoded(ids, {13: 255}), None, "are masks"),
        (lambda ids: recoded(ids, {13: 7, 11: 15, 5: 255}), {7: (128,) * 3, 15: (192, 128, 128)}, "voc: background"),
        (lambda ids: recoded(ids, OWN_IDS, 255), None, r"trainids: .*road \d+% high"),
    ],
)
def test_255_is_no_evidence_of_trainids(tmp_path, labels, palette, cause):
    for seed in range(4):
        save(tmp_path / f"images/{seed}.png", street(seed)[0])
        save(tmp_path / f"labels/{seed}.png", labels(street(seed)[1]), palette)
    with pytest.raises(AstadError, match=cause):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (lambda ids: ids, "trainids"),
        (lambda ids: recoded(ids, ALL_CITYSCAPES_IDS), "cityscapes"),
        (lambda ids: recoded(ids, CARLA_TAGS), "carla-0.9.14"),
        (lambda ids: np.dstack([ids + 1, ids * 13, 250 - ids]), "carla-0.9.14"),  # The instance camera
    ],
)
def test_a_street_reveals_its_format(tmp_path, labels, expected):
    root = street_dataset(tmp_path / "data", labels=labels)
    dataset = open_dataset(root)
    assert dataset.format_name == expected and check(root) == 0
    assert np.array_equal(dataset.read_ids(dataset.frames[1]), street(1)[1])


def test_hardly_any_other_numbering_passes_for_a_street():
    random = np.random.default_rng(0)
    orders = [[0, *random.permutation(18) + 1] for _ in range(200)]  # Even though the road is 0 in each
    passed = [
        Heights(CITYSCAPES, [recoded(street(seed)[1], order) for seed in range(4)]).is_street() for order in orders
    ]
    assert sum(passed) <= 1


def test_an_unknown_format_gets_pictures_and_a_draft_that_works(tmp_path, capsys):
    root = street_dataset(tmp_path / "data", labels=lambda ids: recoded(ids, {10: 1, 0: 2}))
    assert check(root) == 1 and "Pairs: 4" in capsys.readouterr().out
    assert {"trainids.png", "synthia.png"} <= {path.name for path in (tmp_path / "report/formats").iterdir()}
    table = tmp_path / "report/label-table.csv"
    header, *rows = (line.split(",") for line in table.read_text().splitlines())
    assert [(row[0], row[3]) for row in rows[1:]] == [("1", "high"), ("2", "low")]
    names = ["other", "sky", "road"]
    table.write_text("\n".join(map(",".join, [header, *([row[0], names[int(row[0])], *row[2:]] for row in rows)])))
    assert check(root, "--label-format", str(table)) == 0


def test_airsim_s_colours_get_a_draft(tmp_path, capsys):
    for seed in range(2):
        colors = recoded(street(seed)[1], {10: (25, 82, 255)}, (140, 255, 25))
        files = {f"image/image_front{seed:05}.png": street(seed)[0], f"label/segmentation_front{seed:05}.png": colors}
        write_files(tmp_path / "data/train", files)
    assert check(tmp_path / "data") == 1 and "Pairs: 2" in capsys.readouterr().out
    assert "\n25 82 255,," in (tmp_path / "report/label-table.csv").read_text()


@pytest.mark.parametrize("orientation", [2, 3, 6, 8])
@pytest.mark.parametrize("drawn", ["upright", "as stored"])
def test_labels_follow_a_picture_that_exif_turns(tmp_path, orientation, drawn):
    rgb, ids = street(0)
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(turn_back(rgb, orientation)).save(tmp_path / "a.jpg", exif=exif, quality=95, subsampling=0)
    save(tmp_path / "a_mask.png", ids if drawn == "upright" else turn_back(ids, orientation))
    dataset = open_dataset(tmp_path, "trainids")
    picture, labels = dataset.read(dataset.frames[0])
    assert np.abs(picture - rgb.astype(int)).mean() < 4 and np.array_equal(labels, ids)
    assert np.array_equal(dataset.read_ids(dataset.frames[0]), ids) and not dataset_doubts(dataset)
    assert np.array_equal(read_checked_frame(tmp_path / "a.jpg", tmp_path / "a_mask.png", "trainids")[1], ids)


def test_a_frame_that_shows_little_is_read_as_the_others_in_its_folder(tmp_path):
    ids = recoded(street(0)[1], {0: 0}, 2)
    save(street_dataset(tmp_path) / "labels/wall.png", ids)
    assert np.array_equal(read_checked_labels(tmp_path / "labels/wall.png")[0], ids)
    with pytest.raises(AstadError, match="do not reveal"):
        read_checked_labels(save(tmp_path / "wall.png", ids))
