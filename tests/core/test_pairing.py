"""Datasets laid out as their owners keep them, with generated scenes for frames."""

import re

import numpy as np
import pytest
from support.label_files import ALL_CITYSCAPES_IDS, recoded, save, street, street_dataset, write_files

from astad_core.errors import AstadError
from astad_core.labels.classes import CITYSCAPES
from astad_core.labels.dataset import open_dataset

ROWS = np.arange(64)[:, None]
KINDS = {
    "rgb": lambda rgb, ids: rgb,
    "ids": lambda rgb, ids: ids,
    "color": lambda rgb, ids: CITYSCAPES.paint(ids),
    "instances": lambda rgb, ids: ids * np.uint16(1000) + 1,
    "instance colors": lambda rgb, ids: 255 - CITYSCAPES.paint(ids),
    "depth": lambda rgb, ids: (ROWS * 900 + np.arange(128) * 7 + ids).astype(np.uint16),
    "depth8": lambda rgb, ids: (ROWS * 3 + ids).astype(np.uint8),
    "normals": lambda rgb, ids: (127.5 + 127.5 * (rgb - 99.5) / np.linalg.norm(rgb - 99.5, axis=-1)[..., None]).astype(
        "u1"
    ),
    "preview": lambda rgb, ids: rgb // 2 + CITYSCAPES.paint(ids) // 2,
    "text": lambda rgb, ids: "0 0.5 0.5 0.1 0.1",
}
DRIVE = "2013_05_28_drive_000{group}_sync/image_00"
A2D2 = "2018080{group}_145028/{0}/cam_front_center/2018080{group}145028_{0}_frontcenter_00000009{n}"
# Each has the picture, its labels, and then the other files of a frame. Numbers start again in each group.
LAYOUTS = {
    "kitti": (
        "training/image_2/0000{group}{n}_10.png",
        "training/semantic/0000{group}{n}_10.png",
        {
            "training/semantic_rgb/0000{group}{n}_10.png": "color",
            "training/instance/0000{group}{n}_10.png": "instances",
        },
    ),
    "kitti-360": (
        f"data_2d_raw/{DRIVE}/data_rect/000000025{{n}}.png",
        f"data_2d_semantics/train/{DRIVE}/semantic/000000025{{n}}.png",
        {f"data_2d_semantics/train/{DRIVE}/confidence/000000025{{n}}.png": "depth"},
    ),
    "kitti road": (
        "image_2/{word}_00000{n}.png",
        "gt_image_2/{word}_road_00000{n}.png",
        {"calib/{word}_00000{n}.txt": "text"},
    ),
    "shift": (
        "discrete/images/val/front/img/{hash}/000000{n}0_img_front.jpg",
        "discrete/images/val/front/semseg/{hash}/000000{n}0_semseg_front.png",
        {"discrete/images/val/front/depth/{hash}/000000{n}0_depth_front.png": "preview"},
    ),
    "synpass": (
        "img/{word}/train/MAP_1_point2/00000{n}.jpg",
        "semantic/{word}/train/MAP_1_point2/00000{n}_trainID.png",
        {},
    ),
    "a2d2": (
        A2D2.replace("{0}", "camera") + ".png",
        A2D2.replace("{0}", "label") + ".png",
        {A2D2.replace("{0}", "camera") + ".json": "text", A2D2.replace("{0}", "lidar") + ".npz": "text"},
    ),
    "ade20k": ("images/{word}/ADE_val_0000{group}{n}.jpg", "images/{word}/ADE_val_0000{group}{n}_seg.png", {}),
    "idd": (
        "leftImg8bit/train/{group}/00550{n}_leftImg8bit.png",
        "gtFine/train/{group}/00550{n}_gtFine_labellevel3Ids.png",
        {"gtFine/train/{group}/00550{n}_gtFine_polygons.json": "text"},
    ),
    "loveda": ("Train/{word}/images_png/136{n}.png", "Train/{word}/masks_png/136{n}.png", {}),
    "synscapes": (
        "img/rgb/{group}{n}.png",
        "img/class/{group}{n}.png",
        {
            "img/instance/{group}{n}.png": "instance colors",
            "img/depth/{group}{n}.exr": "text",
            "meta/{group}{n}.json": "text",
        },
    ),
    "camvid": ("701_StillsRaw_full/0016E5_0{group}{n}.png", "LabeledApproved_full/0016E5_0{group}{n}_L.png", {}),
    "segnet": ("{split}/000{n}.png", "{split}annot/000{n}.png", {}),
    "split labels": ("{split}/000{n}.png", "{split}_labels/000{n}_L.png", {}),
    "rellis": (
        "0000{group}/pylon_camera_node/frame00000{n}-158162465{n}_750.jpg",
        "0000{group}/pylon_camera_node_label_id/frame00000{n}-158162465{n}_750.png",
        {},
    ),
    "apolloscape": (
        "ColorImage/Record00{group}/Camera 5/170927_0638{n}_Camera_5.jpg",
        "Label/Record00{group}/Camera 5/170927_0638{n}_Camera_5_bin.png",
        {},
    ),
    "woodscape": (
        "rgb_images/000{group}{n}_FV.png",
        "semantic_annotations/gtLabels/000{group}{n}_FV.png",
        {"semantic_annotations/rgbLabels/000{group}{n}_FV.png": "color"},
    ),
    "viper": ("train/img/00{group}/00{group}_0001{n}.jpg", "train/cls/00{group}/00{group}_0001{n}.png", {}),
    "rig": ("run/rgb_{side}/{n}.png", "run/seg_{side}/{n}.png", {"run/depth_{side}/{n}.png": "depth8"}),
    "flat carla": ("{group}{n}_rgb.png", "{group}{n}_sem.png", {"{group}{n}_depth.png": "preview"}),
    "a folder a frame": ("{group}{n}/rgb.png", "{group}{n}/mask.png", {"{group}{n}/normal.png": "normals"}),
    "only the extension": ("{word}/{n}.jpg", "{word}/{n}.png", {"{word}/{n}.xml": "text"}),
    "other padding": ("img_{group}{n}.png", "mask_000{group}{n}.png", {}),
    "no english": (
        "bilder/{group}{n}.png",
        "karten/{group}{n}.png",
        {"tiefe/{group}{n}.png": "depth", "normalen/{group}{n}.png": "normals"},
    ),
    "numbered sensors": ("{word}/cam0/{n}.png", "{word}/cam1/{n}.png", {}),
    "numbered kinds": ("{word}/00{n}_0.png", "{word}/00{n}_5.png", {"{word}/00{n}_3.png": "depth"}),
    "a number too many": ("0{group}{n}_cam0_720p.png", "0{group}{n}_seg19.png", {}),
    "hashes": ("pics/{hash}{hash2}.jpg", "pics/{hash}{hash2}_gt.png", {"pics/{hash}{hash2}_vis.jpg": "preview"}),
    "flat labels": ("images/{split}/{group}{n}.jpg", "masks/{group}{n}.png", {}),
}
GROUPS = [
    {"group": 1, "word": "cloud", "split": "train", "side": "front", "hash": "0a3f-17fb"},
    {"group": 2, "word": "rain", "split": "val", "side": "left", "hash": "c9e1-b2d0"},
]
PLACES = [group | {"n": n, "hash2": ["x_q7", "-Zk", "9b"][n]} for group in GROUPS for n in range(3)]


def write_layout(root, files):
    for seed, place in enumerate(PLACES):
        write_files(root, {name.format(**place): KINDS[kind](*street(seed)) for name, kind in files.items()})
    return root


def relative(root, paths):
    return sorted(path.relative_to(root).as_posix() for path in paths)


def counted(dataset):
    return sum(int(match[1]) for line in dataset.summary if (match := re.match(r"[\w ]+: (\d+) \(", line)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_pair_by_one_rule(tmp_path, layout):
    picture, label, others = LAYOUTS[layout]
    write_files(write_layout(tmp_path, {picture: "rgb", label: "ids"} | others), {"README.md": "Hello"})
    dataset = open_dataset(tmp_path)
    found = [
        (*relative(tmp_path, [f.image]), *relative(tmp_path, [f.label]), relative(tmp_path, f.others))
        for f in dataset.frames
    ]
    expected = [(picture.format(**p), label.format(**p), sorted(name.format(**p) for name in others)) for p in PLACES]
    assert sorted(found) == sorted(expected) and len({frame.name for frame in dataset.frames}) == len(PLACES)
    assert dataset.format_name == "trainids" and not dataset.orphan_images and not dataset.orphan_labels
    assert counted(dataset) == len(dataset.files) == len(PLACES) * (2 + len(others)) + 1


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_that_lost_its_partner_takes_no_other(tmp_path, layout):
    picture, label, others = LAYOUTS[layout]
    write_layout(tmp_path, {picture: "rgb", label: "ids"} | others)
    for name in (label.format(**PLACES[0]), picture.format(**PLACES[3])):  # They have the same number.
        (tmp_path / name).unlink()
    dataset = open_dataset(tmp_path, "trainids")
    assert relative(tmp_path, [f.label for f in dataset.frames]) == sorted(
        label.format(**PLACES[i]) for i in (1, 2, 4, 5)
    )
    assert relative(tmp_path, dataset.orphan_images) == [picture.format(**PLACES[0])]
    assert relative(tmp_path, dataset.orphan_labels) == [label.format(**PLACES[3])]
    assert counted(dataset) == len(dataset.files)


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name not in ("kitti", "woodscape")])
def test_layouts_without_their_labels(tmp_path, layout):
    picture, _, others = LAYOUTS[layout]
    dataset = open_dataset(write_layout(tmp_path, {picture: "rgb"} | others), labels_optional=True)
    assert relative(tmp_path, [frame.image for frame in dataset.frames]) == sorted(picture.format(**p) for p in PLACES)
    assert not dataset.labelled and all(f.label is None and len(f.others) == len(others) for f in dataset.frames)


def test_a_detector_s_dataset(tmp_path):
    write_layout(tmp_path, {"images/{split}/{n}.jpg": "rgb", "labels/{split}/{n}.txt": "text"})
    write_files(
        tmp_path, {"data.yaml": "names: [car]", "previews/grid.jpg": street(0)[0], ".progress/a.png": street(0)[0]}
    )
    with pytest.raises(AstadError, match=r"not a labelled dataset.*images/train/0\.jpg"):
        open_dataset(tmp_path)
    dataset = open_dataset(tmp_path, labels_optional=True)
    assert [(f.name, f.split) for f in dataset.frames] == [(f"{s}/{n}", s) for s in ("train", "val") for n in range(3)]
    assert dataset.frames[4].others == (tmp_path / "labels/val/1.txt",) and len(dataset.files) == 14
    assert dataset.read_picture(dataset.frames[0]).shape == (64, 128, 3)


def test_drives_with_different_conventions_and_one_without_labels(tmp_path):
    street_dataset(tmp_path / "a", 2)
    for seed in range(2):
        rgb, ids = street(seed)
        write_files(tmp_path, {f"b/rgb/{seed}.png": rgb, f"b/seg/{seed}.png": ids, f"c/images/{seed}.png": rgb})
        write_files(tmp_path, {f"d/labels/{seed}.png": ids, f"e/raw/{seed}.png": rgb, f"test/images/{seed}.png": rgb})
    dataset = open_dataset(tmp_path)
    assert [frame.name for frame in dataset.frames] == ["a/0", "a/1", "b/0", "b/1"]
    assert relative(tmp_path, dataset.orphan_images) == ["c/images/0.png", "c/images/1.png"]
    assert (
        len(dataset.orphan_labels) == 2
        and "Pictures outside the labelled set: 4 (e/raw/*.png, test/images/*.png)" in dataset.summary
    )
    everything = open_dataset(tmp_path, labels_optional=True)
    assert [frame.name for frame in everything.frames if not frame.label] == [
        "c/0",
        "c/1",
        "e/raw/0",
        "e/raw/1",
        "test/0",
        "test/1",
    ]


def test_the_rest_of_a_cityscapes_download_is_left_alone(tmp_path):
    name = "{split}/{word}/{word}_00000{n}_000019"
    files = {f"{side}Img8bit/{name}_{side}Img8bit.png": "rgb" for side in ("left", "right")}
    files |= {f"leftImg8bit_foggy/{name}_leftImg8bit_foggy.png": "rgb", f"disparity/{name}_disparity.png": "depth"}
    files |= {f"{gt}/{name}_{gt}_labelTrainIds.png": "ids" for gt in ("gtFine", "gtCoarse")}
    dataset = open_dataset(write_layout(tmp_path, files))
    assert [frame.name for frame in dataset.frames] == [f"{name}_leftImg8bit".format(**place) for place in PLACES]
    assert all("gtFine" in frame.label.name for frame in dataset.frames) and not dataset.orphan_images


@pytest.mark.parametrize(
    ("files", "message", "patterns"),
    [
        (
            {"image_2": "rgb", "image_3": "preview", "semantic": "ids"},
            r"to image_2/\* or to image_3/\*",
            {"pictures": "image_2"},
        ),
        (
            {"image_2": "rgb", "semantic": "ids", "mask": "flipped"},
            r"Both mask/\* and semantic/\*",
            {"labels": "semantic/*.png"},
        ),
    ],
)
def test_a_doubt_is_settled_by_a_pattern(tmp_path, monkeypatch, files, message, patterns):
    monkeypatch.setitem(KINDS, "flipped", lambda rgb, ids: ids[:, ::-1])
    write_layout(tmp_path, {f"{folder}/{{group}}{{n}}.png": kind for folder, kind in files.items()})
    with pytest.raises(AstadError, match=f"{message}.*`pictures` and `labels`"):
        open_dataset(tmp_path)
    frame = open_dataset(tmp_path, **patterns).frames[0]
    assert (frame.image, frame.label) == (tmp_path / "image_2/10.png", tmp_path / "semantic/10.png")


def test_patterns_as_people_type_them(tmp_path):
    write_layout(tmp_path, {"out/{word}/{n}_t0.png": "rgb", "out/{word}/{n}_t5.png": "ids"})
    dataset = open_dataset(tmp_path, pictures="out\\**\\*_T0.png", labels=' "./out/*/*_t5.*" ')
    assert [frame.label.name for frame in dataset.frames] == ["0_t5.png", "1_t5.png", "2_t5.png"] * 2
    with pytest.raises(AstadError, match=r"matches rgb/\*\.png.*out/cloud/0_t0\.png"):
        open_dataset(tmp_path, pictures="rgb/*.png")


def test_random_names_that_hold_separators_and_telling_words(tmp_path):
    names = ["--NSVc", "0-gt_Zw", "Seg_9x-", "_1Gn_depth"]
    for seed, name in enumerate(names):
        write_files(tmp_path, {f"images/{name}.jpg": street(seed)[0], f"labels/{name}.png": street(seed)[1]})
    assert [frame.name for frame in open_dataset(tmp_path).frames] == names


def test_a_folder_of_several_encodings_leads_to_its_pictures(tmp_path):
    files = {"rgb/{word}/{n}.png": "rgb", "gt/{word}/{n}_labelIds.png": "ids", "gt/{word}/{n}_color.png": "color"}
    assert [f.name for f in open_dataset(write_layout(tmp_path, files) / "gt/rain").frames] == [
        "rain/0",
        "rain/1",
        "rain/2",
    ]


def test_a_black_frame_and_a_logo_change_nothing(tmp_path):
    street_dataset(tmp_path, 3, lambda ids: recoded(ids, ALL_CITYSCAPES_IDS))
    save(tmp_path / "images/0.png", np.zeros((64, 128, 3), np.uint8))
    save(tmp_path / "logo.png", street(5)[0])
    dataset = open_dataset(tmp_path)
    assert len(dataset) == 3 and dataset.format_name == "cityscapes" and not dataset.orphan_images


def test_airsim_s_recorder(tmp_path):
    lines = ["VehicleName\tTimeStamp\tImageFile"]
    for seed in range(3):
        names = [f"img_Car_front_{kind}_16234{seed}00{kind}77.png" for kind in (0, 5, 3)]
        contents = (KINDS[kind](*street(seed)) for kind in ("rgb", "color", "depth8"))
        write_files(tmp_path / "images", dict(zip(names, contents, strict=True)))
        lines.append(f"Car\t{seed}\t{';'.join(names)}")
    dataset = open_dataset(write_files(tmp_path, {"airsim_rec.txt": "\n".join(lines)}))
    assert [frame.label.name for frame in dataset.frames] == [f"img_Car_front_5_16234{n}00577.png" for n in range(3)]
    assert dataset.frames[1].name == "img_Car_front_0_16234100077"


def test_splits_from_voc_s_lists(tmp_path):
    lists = {"Segmentation/train": "0\n1\n", "Segmentation/val": "2\n", "Main/train": "2\n8\n9\n", "Main/val": "0\n"}
    write_files(street_dataset(tmp_path), {f"ImageSets/{name}.txt": text for name, text in lists.items()})
    assert [frame.split for frame in open_dataset(tmp_path).frames] == ["train", "train", "val", ""]


def test_virtual_kitti_with_its_archives_side_by_side(tmp_path):
    scene = "Scene0{group}/clone/frames"
    files = {
        f"rgb/{scene}/rgb/Camera_0/rgb_0000{{n}}.jpg": "rgb",
        f"depth/{scene}/depth/Camera_0/depth_0000{{n}}.png": "depth",
    }
    files[f"classSegmentation/{scene}/classSegmentation/Camera_0/classgt_0000{{n}}.png"] = "color"
    frames = open_dataset(write_layout(tmp_path, files)).frames
    assert len(frames) == 6 and all(frame.label.parts[-6] == frame.image.parts[-6] and frame.others for frame in frames)


def test_sibling_folders_of_any_name_with_their_splits(tmp_path):
    folders = {"clip_0001": "", "highway": "", "test": "test", "town01": "", "train": "train", "val": "val"}
    for folder in folders:
        street_dataset(tmp_path / folder, 1)
    assert {f.name: f.split for f in open_dataset(tmp_path).frames} == {f"{k}/0": split for k, split in folders.items()}
