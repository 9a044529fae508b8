import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from support.label_files import (
    CITYSCAPES_IDS,
    COLORS,
    MAPILLARY_IDS,
    SYNTHIA_IDS,
    TRAIN_IDS,
    grey,
    indexed,
    red,
    rgb16,
    save,
    stripes,
)

from astad_core.errors import AstadError
from astad_core.labels.classes import CITYSCAPES
from astad_core.labels.decode import read_labels
from astad_core.labels.formats import FORMATS
from astad_core.labels.overlay import overlay

VKITTI_COLORS = [(100, 60, 100), (140, 140, 140), (255, 255, 0), (90, 200, 255), (0, 139, 139)]
ROAD_LINE = (157, 234, 50)
class_maps = arrays(np.uint8, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([*range(19), 255]))


def first_row(path, label_format="auto"):
    ids, classes = read_labels(path, label_format)
    assert ids.dtype == np.uint8 and classes == CITYSCAPES
    return ids[0].tolist()


@pytest.mark.parametrize(
    ("label_format", "published"),  # The stored id of each class, in trainId order.
    [
        ("bdd100k", "0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18"),
        ("urbansyn", "0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18"),
        ("cityscapes", "7 8 11 12 13 17 19 20 21 22 23 24 25 26 27 28 31 32 33"),
        ("ACDC", "7 8 11 12 13 17 19 20 21 22 23 24 25 26 27 28 31 32 33"),
        ("gta5", "7 8 11 12 13 17 19 20 21 22 23 24 25 26 27 28 31 32 33"),
        ("synthia", "3 4 2 21 5 7 15 9 6 16 1 10 17 8 18 19 20 12 11"),
        ("synthia-seqs", "3 4 2 - 5 7 15 9 6 - 1 10 - 8 - - - - 11"),
        ("carla-0.9.13", "7 8 1 11 2 5 18 12 9 22 13 4 - 10 - - - - -"),
        ("carla-0.9.14", "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19"),
        ("mapillary", "13 15 17 6 3 45 48 50 30 29 27 19 20 55 61 54 58 57 52"),
    ],
)
def test_every_class_of_every_id_format(tmp_path, label_format, published):
    expected = {int(text): index for index, text in enumerate(published.split()) if text != "-"}
    assert first_row(grey(tmp_path / "a.png", list(expected)), label_format) == list(expected.values())


@pytest.mark.parametrize(
    ("name", "count"),
    [("cityscapes", 34), ("gta5", 35), ("synthia", 23), ("carla-0.9.13", 23), ("carla-0.9.14", 30), ("mapillary", 66)],
)
def test_id_formats_have_no_gaps(name, count):
    assert sorted(FORMATS[name].meanings) == list(range(count))


@pytest.mark.parametrize(
    ("name", "write", "values", "expected"),
    [
        ("a_labelTrainIds.png", grey, TRAIN_IDS, TRAIN_IDS),
        ("a_gtFine_labelIds.png", grey, CITYSCAPES_IDS, TRAIN_IDS),
        ("a.png", indexed, TRAIN_IDS, TRAIN_IDS),
        ("a.png", indexed, CITYSCAPES_IDS, TRAIN_IDS),
        ("a.png", indexed, MAPILLARY_IDS, TRAIN_IDS),
        ("a.png", indexed, [0, 1, 2, 3, 4], TRAIN_IDS),  # Colours after an optimiser has renumbered them.
        ("GT/LABELS/0000001.png", rgb16, SYNTHIA_IDS, TRAIN_IDS),
        ("GT/LABELS/0000001.png", rgb16, [12], [17]),
        ("GT/LABELS/Stereo_Left/Omni_F/000001.png", rgb16, [12], [0]),
        ("ss/ss_0001.png", grey, [*TRAIN_IDS, 19], [*TRAIN_IDS, 255]),
        ("a.png", red, [1, 3, 8, 11, 14, 24], [*TRAIN_IDS, 0]),
    ],
)
def test_ids_are_detected_where_the_file_settles_it(tmp_path, name, write, values, expected):
    assert first_row(write(tmp_path / name, values)) == expected


@pytest.mark.parametrize("alpha", [(), (255,)])
@pytest.mark.parametrize(
    ("colors", "expected"),
    [
        ([*CITYSCAPES.colors, (0, 0, 0)], [*range(19), 255]),
        ([*COLORS, ROAD_LINE, (255, 0, 0)], [*TRAIN_IDS, 0, 12]),
        ([*COLORS, ROAD_LINE, (100, 40, 40), (145, 170, 100)], [*TRAIN_IDS, 0, 4, 9]),
        (VKITTI_COLORS, TRAIN_IDS),
    ],
)
def test_colours_are_detected(tmp_path, colors, expected, alpha):
    assert first_row(save(tmp_path / "a.png", stripes([color + alpha for color in colors]))) == expected


@pytest.mark.parametrize(
    ("name", "write", "values", "candidates"),
    [
        ("a.png", grey, TRAIN_IDS, "trainids.*carla-0.9.13"),
        ("a.png", grey, [*TRAIN_IDS, 255], "trainids, urbansyn"),
        ("a.png", grey, [0, 19], "urbansyn, cityscapes"),
        ("a.png", grey, CITYSCAPES_IDS, "cityscapes.*carla-0.9.14"),
        ("a.png", red, [1, 7, 10, 22], "carla-0.9.13, carla-0.9.14"),
        ("a.png", red, [1, 7, 7, 13, 23], "carla-0.9.14"),  # Old tags and a custom one: 7 is too large for a lamp.
        ("a_gtFine_labelIds.png", grey, [1, 1, 3, 11, 24], "cityscapes.*carla-0.9.14"),
        ("a.png", rgb16, SYNTHIA_IDS, "synthia, synthia-seqs"),
        ("GT/COLOR/0000001.png", grey, COLORS, "cityscapes-color"),  # Lane markings have the wall's colour.
        ("a.png", grey, [*COLORS, (100, 40, 40), (145, 170, 100), (255, 0, 0)], r"0.9.13-color.*\(255, 0, 0\)"),
        ("a.png", grey, [100, 200], "no known format"),
        ("a.png", grey, [(0, 0, 0)], "nothing but 0"),
    ],
)
def test_anything_less_is_refused_with_the_candidates(tmp_path, name, write, values, candidates):
    with pytest.raises(AstadError, match=f"{candidates}.*`label_format`"):
        read_labels(write(tmp_path / name, values))


def test_the_user_chooses_between_carla_generations(tmp_path):
    path = red(tmp_path / "a.png", [1, 7, 13])
    assert first_row(path, "carla-0.9.13") == [2, 0, 10]
    assert first_row(path, "carla-0.9.14") == [0, 6, 12]


@pytest.mark.parametrize(
    ("write", "values", "label_format", "cause"),
    [
        (grey, CITYSCAPES_IDS, "trainids", "ids 20, 23, 26, which trainids does not define"),
        (grey, COLORS, "carla-0.9.14", "holds the colours"),
        (grey, TRAIN_IDS, "cityscapes-color", "holds the ids"),
        (grey, [1, 2, 3], "cityscapes", "Nothing in .* is labelled"),
        (grey, [(0, 0, 0)], "synthia", "Nothing in .* is labelled"),
        (indexed, [7, 11, 8, 12, 13], "trainids", "palette"),
        (grey, TRAIN_IDS, "gta", "not a label format.*gta5"),
    ],
)
def test_a_wrong_format_is_refused(tmp_path, write, values, label_format, cause):
    with pytest.raises(AstadError, match=cause):
        read_labels(write(tmp_path / "a.png", values), label_format)


@given(ids=class_maps, mode=st.sampled_from(["L", "LA", "RGB", "RGBA", "P", "I;16", "renumbered", "no palette"]))
def test_ids_survive_any_way_of_saving(tmp_path_factory, ids, mode):
    path = tmp_path_factory.mktemp("ids") / "a.png"
    if mode == "renumbered":
        values = np.unique(ids)[::-1]
        indices = (ids[..., None] == values).argmax(-1).astype(np.uint8)
        save(path, indices, {index: (int(value),) * 3 for index, value in enumerate(values)})
    elif mode == "no palette":
        save(path, ids, {})
    else:
        Image.fromarray(ids).convert(mode).save(path)
    assert np.array_equal(read_labels(path, "trainids")[0], ids)


@pytest.mark.parametrize("ids", [[255], [5, 255]])
def test_a_palette_s_filler_is_not_taken_for_road(tmp_path, ids):
    path = save(tmp_path / "a.png", stripes(ids), {index: (index,) * 3 for index in range(19)})
    assert first_row(path, "trainids") == ids


@given(ids=class_maps.filter(lambda ids: (ids != 255).any()))
def test_painted_ids_decode_to_themselves(tmp_path_factory, ids):
    path = save(tmp_path_factory.mktemp("colours") / "a.png", CITYSCAPES.paint(ids))
    assert np.array_equal(read_labels(path, "cityscapes-color")[0], ids)


def test_files_that_are_not_label_maps(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (80, 80, 3), np.uint8)
    for write in (grey, rgb16):
        cut = write(tmp_path / f"cut-{write.__name__}.png", noise.ravel()[:2000] % 19)
        cut.write_bytes(cut.read_bytes()[:400])
        with pytest.raises(AstadError, match="not a readable image"):
            read_labels(cut, "trainids")
    with pytest.raises(AstadError, match="JPEG"):
        read_labels(grey(tmp_path / "a.jpg", TRAIN_IDS), "trainids")
    with pytest.raises(AstadError, match="it is a picture"):
        read_labels(save(tmp_path / "photo.png", noise))


def test_overlay_blends_inside_and_marks_boundaries():
    drawn = overlay(np.full((4, 3, 3), 200, np.uint8), stripes([0, 0, 13]), CITYSCAPES)
    assert drawn[1].tolist() == [[164, 132, 164], [164, 132, 164], [0, 0, 142]]
