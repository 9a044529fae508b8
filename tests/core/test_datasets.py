import builtins
import contextlib
import io
import json
import os
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.label_files import (
    CITYSCAPES_IDS,
    COLORS,
    MAPILLARY_IDS,
    SYNTHIA_IDS,
    TRAIN_IDS,
    grey,
    indexed,
    photo,
    plain_dataset,
    rgb16,
    save,
    street,
    street_dataset,
)

from astad_core.errors import AstadError
from astad_core.files import file_hash
from astad_core.frames.clips import Clips
from astad_core.frames.folders import list_photos
from astad_core.labels.classes import ClassSet
from astad_core.labels.dataset import open_dataset
from astad_core.labels.decode import read_labels
from astad_core.labels.plausibility import dataset_doubts
from astad_core.labels.table import read_table

VKITTI = "Scene01/15-deg-left/frames"
LAYOUTS = {  # The image; its label, how that is written and its values; the frame's name.
    "gta5": ("images/00001.png", "labels/00001.png", indexed, CITYSCAPES_IDS, "00001"),
    "synthia": ("RGB/0000001.png", "GT/LABELS/0000001.png", rgb16, SYNTHIA_IDS, "0000001"),
    "cityscapes": (
        "leftImg8bit/val/ulm/ulm_000001_000019_leftImg8bit.png",
        "gtFine/val/ulm/ulm_000001_000019_gtFine_labelIds.png",
        *(grey, CITYSCAPES_IDS, "val/ulm/ulm_000001_000019_leftImg8bit"),
    ),
    "acdc": (
        "rgb_anon/fog/val/G1/G1_frame_000234_rgb_anon.png",
        "gt/fog/val/G1/G1_frame_000234_gt_labelColor.png",
        *(grey, COLORS, "fog/val/G1/G1_frame_000234_rgb_anon"),
    ),
    "bdd100k": ("images/10k/val/a-b.jpg", "labels/sem_seg/masks/val/a-b.png", grey, TRAIN_IDS, "val/a-b"),
    "mapillary": ("training/images/k.jpg", "training/v1.2/labels/k.png", grey, MAPILLARY_IDS, "training/k"),
    "old mapillary": ("validation/images/k.jpg", "validation/labels/k.png", indexed, MAPILLARY_IDS, "validation/k"),
    "vkitti2": (
        f"{VKITTI}/rgb/Camera_0/rgb_00000.jpg",
        f"{VKITTI}/classsegmentation/Camera_0/classgt_00000.png",
        grey,
        [(100, 60, 100), (140, 140, 140), (255, 255, 0), (90, 200, 255), (255, 127, 80)],
        f"{VKITTI}/Camera_0/rgb_00000",
    ),
    "urbansyn": ("rgb/rgb_0001.png", "ss/ss_0001.png", grey, TRAIN_IDS, "rgb_0001"),
    "suffixes": ("Images/a/1_rgb.PNG", "LABELS/a/1_semseg.png", grey, COLORS, "a/1_rgb"),
}


def names(dataset):
    return [frame.name for frame in dataset.frames]


def first_row(dataset, index=0):
    return dataset.read(dataset.frames[index])[1][0].tolist()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_native_layouts_whole_and_by_split(tmp_path, layout):
    image, label, write, values, name = LAYOUTS[layout]
    photo(tmp_path / image, 5)
    write(tmp_path / label, values)
    dataset = open_dataset(tmp_path)
    assert names(dataset) == [name] and first_row(dataset) == TRAIN_IDS
    assert open_dataset(tmp_path, dataset.format_name) == dataset
    for inner in ((tmp_path / image).parent, (tmp_path / label).parent):
        [frame] = open_dataset(inner).frames
        assert (frame.image, frame.label) == (tmp_path / image, tmp_path / label) and name.endswith(frame.name)


def test_one_split_leaves_out_the_others(tmp_path):
    plain_dataset(tmp_path, ["train/a", "val/b"])
    dataset = open_dataset(tmp_path / "images" / "val", "trainids")
    assert names(dataset) == ["val/b"] and not dataset.orphan_labels


@pytest.mark.parametrize(
    ("label_format", "suffix"),
    [("auto", "labelIds"), ("cityscapes", "labelIds"), ("trainids", "labelTrainIds"), ("cityscapes-color", "color")],
)
def test_one_of_several_encodings_is_chosen(tmp_path, label_format, suffix):
    for split in ("val", "test"):
        photo(tmp_path / f"leftImg8bit/{split}/a_leftImg8bit.png", 5)
        encodings = {"labelIds": CITYSCAPES_IDS, "labelTrainIds": TRAIN_IDS, "color": COLORS, "instanceIds": [1] * 5}
        for name, values in encodings.items():
            grey(tmp_path / f"gtFine/{split}/a_gtFine_{name}.png", values)
    dataset = open_dataset(tmp_path, label_format)
    assert [frame.label for frame in dataset.frames] == [tmp_path / f"gtFine/val/a_gtFine_{suffix}.png"]
    assert first_row(dataset) == TRAIN_IDS and not dataset.orphan_labels
    assert names(open_dataset(tmp_path / "leftImg8bit/test")) == ["test/a_leftImg8bit"]


@pytest.mark.parametrize("label_format", ["auto", "synthia", "trainids"])
def test_converted_labels_beside_originals_that_fit_trainids_too(tmp_path, label_format):
    photo(tmp_path / "images/1.png", 5)
    rgb16(tmp_path / "labels/1.png", SYNTHIA_IDS)
    grey(tmp_path / "labels/1_labelTrainIds.png", TRAIN_IDS)
    assert first_row(open_dataset(tmp_path, label_format)) == TRAIN_IDS


def test_untidy_names_and_system_files(tmp_path):
    plain_dataset(tmp_path, ["ok", "v1.2 final"])
    photo(tmp_path / "images/Straße Süd/Café 1.JPG")
    grey(tmp_path / unicodedata.normalize("NFD", "labels/straße süd/café 1.PNG"), [*TRAIN_IDS, 255])
    for junk in (".DS_Store", "._ok.png", "Thumbs.db", "b.png.partial", "__MACOSX/ok.png", "@eaDir/ok.png", "README"):
        for folder in ("images", "labels"):
            (tmp_path / folder / junk).parent.mkdir(exist_ok=True)
            (tmp_path / folder / junk).write_bytes(b"junk")
    dataset = open_dataset(tmp_path, "trainids")
    assert names(dataset) == ["Straße Süd/Café 1", "ok", "v1.2 final"]
    assert not dataset.orphan_images and not dataset.orphan_labels
    assert list_photos(tmp_path / "images") == [frame.image for frame in dataset.frames]


stems = st.sets(st.from_regex(r"([xy]/)?[ab][ .-]?[12]", fullmatch=True), max_size=6)
PAIRED = {f"z{letter}" for letter in "cdefghi"}


@given(images=stems, labels=stems, suffix=st.sampled_from(["", "_label", "_gtFine_labelIds"]))
def test_every_file_is_paired_or_an_orphan(tmp_path_factory, images, labels, suffix):
    root = tmp_path_factory.mktemp("pairs")
    for folder, found in (("images", images | PAIRED), ("labels", {name + suffix for name in labels | PAIRED})):
        for name in found:
            (root / folder / name).parent.mkdir(parents=True, exist_ok=True)
            (root / folder / f"{name}.png").touch()
    dataset = open_dataset(root, "trainids")
    assert names(dataset) == sorted(images & labels | PAIRED)
    assert all(frame.label == root / f"labels/{frame.name}{suffix}.png" for frame in dataset.frames)
    assert set(dataset.orphan_images) == {root / f"images/{name}.png" for name in images - labels}
    assert set(dataset.orphan_labels) == {root / f"labels/{name}{suffix}.png" for name in labels - images}


def test_folders_that_are_not_datasets(tmp_path):
    with pytest.raises(AstadError, match="not a folder"):
        open_dataset(tmp_path / "missing")
    photo(tmp_path / "images/a.png")
    with pytest.raises(AstadError, match=r"not a labelled dataset.*images/a\.png"):
        open_dataset(tmp_path)
    grey(tmp_path / "labels/b.png", [255])
    with pytest.raises(AstadError, match=r"same name.*a\.png.*b\.png"):
        open_dataset(tmp_path)


def test_two_images_of_one_name_are_reported(tmp_path):
    photo(plain_dataset(tmp_path, ["a"]) / "images/a.jpg")
    with pytest.raises(AstadError, match=r"a\.jpg and .*a\.png would be the same frame"):
        open_dataset(tmp_path, "trainids")


def test_bad_frames_fail_alone(tmp_path):
    plain_dataset(tmp_path, [f"{index:02}" for index in range(40)])
    (tmp_path / "labels/00.png").write_bytes(b"cut")
    grey(tmp_path / "labels/39.png", [*TRAIN_IDS, 40])
    photo(tmp_path / "images/02.png", 3)
    dataset = open_dataset(tmp_path, "trainids")
    assert first_row(dataset, 1) == [*TRAIN_IDS, 255]
    for index, cause in ((0, "not a readable image"), (39, "id 40"), (2, "is 3×4 but .* are 6×4")):
        with pytest.raises(AstadError, match=cause):
            dataset.read(dataset.frames[index])


def test_one_file_beyond_trainids_casts_doubt_on_all(tmp_path):
    assert open_dataset(street_dataset(tmp_path)).format_name == "trainids"
    save(tmp_path / "labels/3.png", np.where(street(3)[1] == 13, np.uint8(20), street(3)[1]))
    with pytest.raises(AstadError, match="`label_format`"):
        open_dataset(tmp_path)


def write_manifest(root, **changes):
    classes = ClassSet(("soil", "crop"), ((1, 2, 3), (4, 5, 6)), frozenset({1}))
    manifest = {"format": "astad-dataset", "version": 1, "classes": classes.to_dict()} | changes
    (root / "manifest.json").write_text(json.dumps(manifest))
    return classes


@pytest.mark.parametrize("label_format", ["auto", "astad-dataset", "carla-0.9.14"])
def test_our_own_output_is_read_as_its_manifest_says(tmp_path, label_format):
    classes = write_manifest(plain_dataset(tmp_path, ["a/b"], [0, 1, 255]))
    dataset = open_dataset(tmp_path, label_format)
    assert dataset.classes == classes and first_row(dataset) == [0, 1, 255]
    assert read_labels(tmp_path / "labels/a/b.png", label_format)[1] == classes


def test_a_table_for_a_restyled_folder_is_its_source_s_or_an_error(tmp_path):
    root, table = plain_dataset(tmp_path / "out", "a", [0, 1]), tmp_path / "table.csv"
    table.write_text("id,class\n0,soil\n1,soil\n7,crop\n")
    write_manifest(root)
    for read, path in ((open_dataset, root), (read_labels, root / "labels/a.png")):
        with pytest.raises(AstadError, match=r"restyled folder.*table\.csv cannot apply"):
            read(path, str(table))
    for record in ({"label_table": read_table(table).checksum}, {"settings": {"table": [file_hash(table)]}}):
        write_manifest(root, **record)
        assert first_row(open_dataset(root, str(table))) == [0, 1]


def test_frames_know_their_split(tmp_path):
    splits = {"Training/a": "train", "fog/valid/b": "val", "test/train/c": "test", "val2017/d": "val", "trains/val": ""}
    frames = open_dataset(plain_dataset(tmp_path, splits), "trainids").frames
    assert {frame.name: frame.split for frame in frames} == splits


def test_a_linked_photo_cannot_leave_the_allowed_folder(tmp_path):
    link = photo(tmp_path / "allowed/a.png").with_name("b.png")
    link.symlink_to(photo(tmp_path / "private.png"))

    def confine(path):
        if not path.resolve().is_relative_to(link.parent):
            raise AstadError("outside")

    for path in (link, link.parent):
        with pytest.raises(AstadError, match="outside"):
            list_photos(path, confine)


def test_other_manifests(tmp_path):
    write_manifest(street_dataset(tmp_path), format="someone else's")
    assert open_dataset(tmp_path).format_name == "trainids"
    for changes, cause in (({"version": 99}, "version 99"), ({"classes": None}, "no valid classes")):
        write_manifest(tmp_path, **changes)
        with pytest.raises(AstadError, match=cause):
            open_dataset(tmp_path)
    (tmp_path / "manifest.json").write_text('{"format": "astad-dataset", "ver')
    with pytest.raises(AstadError, match="damaged"):
        open_dataset(tmp_path)


def test_linked_folders_are_followed_but_do_not_loop(tmp_path):
    root, other = plain_dataset(tmp_path / "data", ["a/b"]), plain_dataset(tmp_path / "other", ["c"])
    for folder in ("images", "labels"):
        (root / folder / "more").symlink_to(other / folder)
        (root / folder / "a/up").symlink_to(root / folder)
        (root / folder / "top").symlink_to(root)
        (root / folder / "self").symlink_to("self")
    dataset = open_dataset(root, "trainids")
    assert names(dataset) == ["a/b", "more/c"] and not dataset.orphan_images


@pytest.mark.parametrize(
    "link", ["images", "labels/sub", "images/sub/a.png", "labels/sub/a.png", "manifest.json", "table.csv"]
)
def test_confine_sees_every_path_that_is_opened(tmp_path, link):
    root = plain_dataset(tmp_path / "allowed", ["sub/a"], [0, 1])
    write_manifest(root)
    (root / "table.csv").write_text("id,class\n0,soil\n1,crop\n")

    def confine(path):
        if not path.resolve().is_relative_to(root.resolve()):
            raise AstadError("outside")

    def read():
        return first_row(open_dataset(root, str(root / "table.csv"), confine))

    assert read() == [0, 1]
    (root / link).symlink_to((root / link).rename(tmp_path / "elsewhere"))
    with pytest.raises(AstadError, match="outside"):
        read()


@pytest.mark.parametrize("name", ["classes.txt", "train.txt", "airsim_rec.txt", "0.frame_data.json", "depth/0.png"])
def test_no_file_beside_the_frames_is_opened_through_a_link_that_leads_out(tmp_path, monkeypatch, name):
    root, secret = street_dataset(tmp_path / "allowed"), tmp_path / "secret"
    secret.write_text("0")
    (root / name).parent.mkdir(exist_ok=True)
    (root / name).symlink_to(secret)
    opened, real_open = [], io.open

    def confine(path):
        if not path.resolve().is_relative_to(root):
            raise AstadError("outside")

    def recording_open(file, *arguments, **options):
        opened.append(os.path.realpath(file))
        return real_open(file, *arguments, **options)

    for module in (io, builtins):
        monkeypatch.setattr(module, "open", recording_open)
    with contextlib.suppress(AstadError):
        frames = open_dataset(root, confine=confine).frames
        list(map(Clips(frames, confine).placed, frames))
    assert str(secret) not in opened


def test_list_photos_takes_a_file_and_refuses_nothing_found(tmp_path):
    for path, cause in ((tmp_path, "holds no images"), (tmp_path / "a.png", "does not exist")):
        with pytest.raises(AstadError, match=cause):
            list_photos(path)
    assert list_photos(photo(tmp_path / "a.png")) == [tmp_path / "a.png"]


@pytest.mark.parametrize(
    ("folder", "label_format", "road_pixels"),
    [
        ("gta5", "auto", 850357),
        ("carla-0.9.14", "auto", 664864 + 70234),
        ("carla-13-raw", "carla-0.9.13", 89549 + 3971),
    ],
)
def test_real_files(real_data, folder, label_format, road_pixels):
    dataset = open_dataset(real_data / "formats" / folder, label_format)
    assert (dataset.read(dataset.frames[0])[1] == 0).sum() == road_pixels


def test_real_sixteen_bit_file(real_data):
    dataset = open_dataset(real_data / "formats/synthia-seqs", "synthia-seqs")
    ids = dataset.read_ids(dataset.frames[0])
    assert (ids[-1, 640], ids[550, 150]) == (0, 13)


@pytest.mark.parametrize("folder", ["carla-13-raw", "carla-0.9.13-palette", "idda", "synthia-seqs"])
def test_real_files_that_do_not_reveal_their_format(real_data, folder):
    with pytest.raises(AstadError, match="`label_format`"):
        open_dataset(real_data / "formats" / folder)


@pytest.mark.parametrize("folder", ["synthetic", "real-bdd100k", "real-camvid", "real-cityscapes", "clip-camvid"])
def test_real_trainid_datasets(real_data, folder):
    dataset = open_dataset(real_data / folder)
    assert dataset.format_name == "trainids" and not dataset_doubts(dataset)
