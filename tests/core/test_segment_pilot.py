"""The pilot's design and its report."""

from dataclasses import asdict

import pytest
from PIL import Image
from support.training import TINY, block_dataset, block_frame

from astad_core.cli.main import main
from astad_core.errors import AstadError
from astad_core.labels.dataset import open_dataset
from astad_core.scores.segmentation import SegmentationScores
from astad_core.segment.pilot import ARMS, COMPARISONS, subset, summarise, without_photos
from astad_core.segment.pilot_report import summary_table, write_report

HOSTILE = "<script>alert(1)</script>"


def names(dataset):
    return [frame.name for frame in dataset.frames]


def scores(*mean_ious):
    return [SegmentationScores(value, 0.5, {HOSTILE: value, "bus": None}) for value in mean_ious]


def test_each_comparison_flips_one_switch_on_an_equal_budget():
    arms = {arm.name: arm for arm in ARMS}
    for on, off in ((arms[first], arms[second]) for first, second in COMPARISONS.values()):
        assert (on.restyled - off.restyled, on.shade - off.shade) in [(1, 0), (0, 1)]
    shade, plain = (asdict(arms[name].recipe(TINY, 7)) for name in ("original+shade", "original"))
    assert {name for name in shade if shade[name] != plain[name]} == {
        "hallucination",
        "style_weight",
        "retrospection_weight",
    }


def test_a_subset_follows_from_names_and_grows_without_changing(tmp_path):
    dataset = block_dataset(tmp_path, range(8))
    assert set(names(subset(dataset, 3, 0))) < set(names(subset(dataset, 5, 0)))
    assert names(subset(dataset, 3, 0)) != names(subset(dataset, 3, 1))
    assert names(subset(dataset, 99, 0)) == names(dataset)


def test_a_reference_is_left_out_though_renamed_resized_and_compressed(tmp_path):
    real, photo = block_dataset(tmp_path / "real"), tmp_path / "holiday.JPG"
    Image.fromarray(block_frame(2)[0]).resize((140, 100)).save(photo, quality=80)
    assert names(without_photos(real, [photo])) == ["frame0", "frame1", "frame3"]
    with pytest.raises(AstadError, match="none is left to score"):
        without_photos(real, [frame.image for frame in real.frames])


def test_among_real_photos_only_the_copies_are_left_out(real_data, tmp_path):
    real = open_dataset(real_data / "real-bdd100k", "trainids")
    for index, frame in enumerate(real.frames[::2]):
        Image.open(frame.image).resize((640, 360)).save(tmp_path / f"{index}.jpg", quality=60)
    assert names(without_photos(real, sorted(tmp_path.iterdir()))) == names(real)[1::2]


def test_the_report_pairs_seeds_and_keeps_names_as_text(tmp_path):
    by_arm = [scores(0.10, 0.20), scores(0.13, 0.23), scores(0.20, 0.18), scores(0.30, 0.40)]
    summary = summarise({arm.name: runs for arm, runs in zip(ARMS, by_arm, strict=True)})
    results = {
        "source": HOSTILE,
        "frames": [HOSTILE],
        "method": "color",
        "references": [HOSTILE],
        "recipe": asdict(TINY),
        "departures_from_paper": TINY.departures(),
        "seeds": [0, 1],
        "real": [{"name": HOSTILE, "frames": [HOSTILE], "references": [], **summary}],
    }
    rows = {cells[1].strip(): cells[2].strip() for cells in (r.split("|") for r in summary_table(results).splitlines())}
    assert rows["original"] == "15.0 ± 7.1"
    assert rows["gain from restyling"] == "+3.0 ± 0.0"
    assert rows["gain from SHADE"] == "+4.0 ± 8.5"

    write_report(tmp_path / "report.html", results)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    for text in ("&lt;script&gt;", "data:image/png;base64,", "1 of 2 classes", "absent", "steps 4 (paper: 40000)"):
        assert text in page


@pytest.mark.parametrize("name", ["report.html", "results.json"])
def test_someone_elses_report_is_left_alone(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert main(["pilot", "frames", "--real", "real", "--reference", "photo.jpg", "-o", str(tmp_path)]) == 1
    assert "did not write it" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
