"""Exports whose classes are named by a table beside the data."""

import json
import os

import numpy as np
import pytest
from support.label_files import ALL_CITYSCAPES_IDS, recoded, save, street, street_dataset, write_files

from astad_core.errors import AstadError
from astad_core.frames.folders import folder_dates
from astad_core.labels.classes import CITYSCAPES
from astad_core.labels.dataset import open_dataset
from astad_core.labels.plausibility import dataset_doubts

# A warehouse, drawn by a street: what is called its floor is the street's sky.
WAREHOUSE = {10: "floor", 0: "shelf", 13: "fork lift"}
IDS = {10: 1, 0: 2, 13: 3}
COLORS = {10: (25, 82, 255), 0: (140, 255, 25), 13: (255, 25, 111)}
ROWS = [(IDS[key], COLORS[key], name) for key, name in WAREHOUSE.items()]
ID_TABLES = {
    "_classes.csv": "Pixel Value, Class\n0, background\n" + "\n".join(f"{i}, {name}" for i, _, name in ROWS),
    "class_names.txt": "_background_\r\nfloor\r\nshelf\r\nfork lift\r\n",
    "labels.txt": "__ignore__\n_background_\nfloor\nshelf\nfork lift",
    "meta/classes.txt": "\n".join(f"{i} {name}" for i, _, name in ROWS),
    "label_map.txt": "\n".join(f"{name}: {i}" for i, _, name in ROWS),
    "objectInfo150.txt": "Idx\tRatio\tName\n" + "\n".join(f"{i}\t0.1\t{name}" for i, _, name in ROWS),
    "id2label.json": json.dumps({i: name for i, _, name in ROWS}),
    "class_ids.json": json.dumps({name: i for i, _, name in ROWS}),
    "classes.json": json.dumps(["void", *WAREHOUSE.values()]),
    "categories.json": json.dumps({"categories": [{"id": i, "name": name, "isthing": 1} for i, _, name in ROWS]}),
    "data.yaml": "path: .\nnames:\n" + "".join(f"  {i}: {name}\n" for i, _, name in ROWS),
}
COLOR_TABLES = {
    "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\n"
    + "".join(f"{name}:{r},{g},{b}::\n" for _, (r, g, b), name in ROWS),
    "label_colors.txt": "".join(f"{r} {g} {b}\t{name}\n" for _, (r, g, b), name in ROWS),
    "colormap.txt": "".join(f"{i} {name} {r} {g} {b}\n" for i, (r, g, b), name in ROWS),
    "colors.txt": "Category r g b\n" + "".join(f'"{name}" {r} {g} {b}\n' for _, (r, g, b), name in ROWS),
    "class_dict.csv": "name,r,g,b\n" + "".join(f"{name},{r},{g},{b}\n" for _, (r, g, b), name in ROWS),
    "class_list.json": json.dumps({f"#{bytes(color).hex()}": name for _, color, name in ROWS}),
    "palette.json": json.dumps({name: color for _, color, name in ROWS}),
    "colours.json": json.dumps({str((*color, 255)): {"class": name} for _, color, name in ROWS}),
    "meta.json": json.dumps({"classes": [{"title": name, "color": f"#{bytes(c).hex()}"} for _, c, name in ROWS]}),
}


def assert_reads(dataset, names=WAREHOUSE):
    for seed, frame in enumerate(dataset.frames):
        ids = dataset.read(frame)[1]
        for key, name in names.items():
            assert np.array_equal(ids == dataset.classes.names.index(name), street(seed)[1] == key), name
    assert len(dataset) == 4 and not dataset_doubts(dataset)
    assert open_dataset(dataset.root, dataset.format_name) == dataset


@pytest.mark.parametrize("name", ID_TABLES | COLOR_TABLES)
def test_tables_in_the_usual_forms(tmp_path, name):
    values, other = (IDS, 0) if name in ID_TABLES else (COLORS, (0, 0, 0))
    street_dataset(tmp_path, labels=lambda ids: recoded(ids, values, other))
    unrelated = {
        "config.json": '{"cameras": 1, "lidars": 2, "seed": 3}',
        "label_files.txt": "0.png\n1.png\n2.png\n3.png",
    }
    assert_reads(open_dataset(write_files(tmp_path, {name: (ID_TABLES | COLOR_TABLES)[name]} | unrelated)))


def test_cvat(tmp_path):
    for seed in range(4):
        rgb, ids = street(seed)
        colors = recoded(ids, COLORS, (0, 0, 0))
        files = {f"JPEGImages/{seed}.jpg": rgb, f"SegmentationClass/{seed}.png": colors}
        write_files(tmp_path, files | {f"SegmentationObject/{seed}.png": colors // 2})
    assert_reads(open_dataset(write_files(tmp_path, {"labelmap.txt": COLOR_TABLES["labelmap.txt"]})))


def test_pascal_voc(tmp_path):
    rgb, ids = street(0)
    save(tmp_path / "VOC2012/JPEGImages/2007_000032.jpg", rgb)
    save(tmp_path / "VOC2012/SegmentationClass/2007_000032.png", recoded(ids, {13: 7, 5: 255}), {7: (128, 128, 128)})
    dataset = open_dataset(tmp_path)
    assert dataset.classes.names[7] == "car" and dataset.classes.colors[15] == (192, 128, 128)
    assert np.array_equal(dataset.read_ids(dataset.frames[0]) == 7, ids == 13)


def test_roboflow_with_a_table_for_each_split(tmp_path):
    for seed, split in enumerate(["test", "train", "train", "valid"]):
        numbers = {10: 3, 0: 1, 13: 2} if split == "valid" else IDS
        table = "Pixel Value, Class\n0, background\n" + "\n".join(f"{numbers[k]}, {n}" for k, n in WAREHOUSE.items())
        stem, (rgb, ids) = f"{split}/{seed}_jpg.rf.9f{seed}c3a", street(seed)
        write_files(
            tmp_path, {f"{stem}.jpg": rgb, f"{stem}_mask.png": recoded(ids, numbers), f"{split}/_classes.csv": table}
        )
    assert_reads(open_dataset(tmp_path))


@pytest.mark.parametrize("colorized", [True, False])
def test_replicator_whose_frames_each_list_their_own_classes(tmp_path, colorized):
    names = WAREHOUSE | {11: "box,cargo"}
    for seed in range(4):
        rgb, ids = street(seed)
        order = list(names)[seed % 2 :] + list(names)[: seed % 2]  # Its numbers change from frame to frame.
        values = {key: (40 * n, 9, 200, 255) if colorized else n for n, key in enumerate(order, 2)}
        nothing = (0, 0, 0, 0) if colorized else 0
        table = {str(values[key]): {"class": name} for key, name in names.items()} | {
            str(nothing): {"class": "BACKGROUND"}
        }
        table |= {"(1, 1, 1, 255)" if colorized else "9": {"class": "pallet"}} if seed == 2 else {}
        files = {
            f"rgb_{seed:04}.png": np.dstack([rgb, np.full_like(ids, 255)]),
            f"semantic_segmentation_{seed:04}.png": recoded(ids, values, nothing),
            f"semantic_segmentation_labels_{seed:04}.json": json.dumps(table),
            f"instance_segmentation_{seed:04}.png": CITYSCAPES.paint(ids),
            f"bounding_box_2d_tight_labels_{seed:04}.json": '{"0": {"class": "other"}}',
        }
        write_files(tmp_path, files)
    dataset = open_dataset(tmp_path)
    assert dataset.classes.names == ("box,cargo", "floor", "fork lift", "pallet", "shelf")
    assert_reads(dataset, names)
    (tmp_path / "semantic_segmentation_labels_0003.json").write_text('{"(')
    with pytest.raises(AstadError, match=r"semantic_segmentation_0003\.png holds"):
        open_dataset(tmp_path).read(dataset.frames[3])


def test_unity_solo(tmp_path):
    for seed in range(4):
        rgb, ids = street(seed)
        instances = [{"labelName": name, "pixelValue": [*color, 255]} for _, color, name in ROWS]
        annotations = [{"filename": "step0.camera.semantic segmentation.png", "instances": instances}, {"values": []}]
        files = {
            "step0.camera.png": rgb,
            "step0.camera.semantic segmentation.png": recoded(ids, COLORS, (0, 0, 0)),
            "step0.camera.instance segmentation.png": CITYSCAPES.paint(ids),
            "step0.frame_data.json": json.dumps({"captures": [{"id": "camera", "annotations": annotations}]}),
        }
        write_files(tmp_path / f"sequence.{seed}", files)
    assert_reads(open_dataset(write_files(tmp_path, {"metadata.json": '{"totalFrames": 4}'})))


@pytest.mark.parametrize("folder", ["", "training", "training/images"])
def test_mapillary_2(tmp_path, folder):
    tmp_path /= "copy 1"  # This must not speak for the table of version 1.2.
    entries = [
        {"readable": f"Class {n}", "name": f"a--b{n}", "color": [n, 1, 2], "instances": False} for n in range(124)
    ]
    numbers = {10: 61, 0: 21, 13: 108}
    for key, number in numbers.items():
        entries[number] |= {"readable": WAREHOUSE[key], "instances": key == 13}
    for seed in range(4):
        save(tmp_path / f"training/images/{seed}k.jpg", street(seed)[0])
        palette = {number: entry["color"] for number, entry in enumerate(entries)}
        save(tmp_path / f"training/v2.0/labels/{seed}k.png", recoded(street(seed)[1], numbers), palette)
    old = [entry | {"readable": "Old"} for entry in entries]
    write_files(tmp_path, {f"config_v{v}.json": json.dumps({"labels": e}) for v, e in (("1.2", old), ("2.0", entries))})
    dataset = open_dataset(tmp_path / folder)
    assert_reads(dataset)
    assert len(dataset.classes) == 124 and dataset.classes.things == {108}


def test_a_known_format_keeps_its_classes_unless_the_table_disagrees(tmp_path):
    street_dataset(tmp_path, labels=lambda ids: recoded(ids, ALL_CITYSCAPES_IDS))
    names = dict(zip(ALL_CITYSCAPES_IDS, CITYSCAPES.names, strict=True))
    write_files(tmp_path, {"classes.json": json.dumps(names | {21: "tree"})})
    assert open_dataset(tmp_path).format_name == "cityscapes"
    write_files(tmp_path, {"classes.json": json.dumps(names | {7: "sky", 23: "road"})})
    with pytest.raises(AstadError, match=r"looks like cityscapes, but .*classes\.json gives it other classes"):
        open_dataset(tmp_path)


def test_borrowed_colours_mean_what_the_table_says(tmp_path):
    colors = {key: CITYSCAPES.colors[key] for key in WAREHOUSE}
    street_dataset(tmp_path, labels=lambda ids: recoded(ids, colors, (0, 0, 0)))
    table = json.dumps({name: colors[key] for key, name in WAREHOUSE.items()})
    assert_reads(open_dataset(write_files(tmp_path, {"colors.json": table})))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("classes.txt", "floor\nshelf\nfork lift", "holds the id 3"),  # It counts from 1.
        ("classes.json", '{"1": "floor", ', "not valid JSON"),
    ],
)
def test_a_table_that_does_not_serve_is_named(tmp_path, name, text, cause):
    write_files(street_dataset(tmp_path, labels=lambda ids: recoded(ids, IDS)), {name: text})
    with pytest.raises(AstadError, match=f"passed over: .*{cause}"):
        open_dataset(tmp_path)


def test_editing_a_table_changes_what_comfyui_caches_the_dataset_by(tmp_path):
    before = folder_dates(write_files(tmp_path, {"meta/classes.txt": "floor"}))
    assert folder_dates(tmp_path) == before
    os.utime(tmp_path / "meta/classes.txt", ns=(1, 1))
    assert folder_dates(tmp_path) != before
