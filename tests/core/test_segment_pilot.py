"""The pilot's design and its report."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.literal_prior import tiny_encoder
from support.prior_scenes import block_scene, write_dataset, write_picture
from support.shallow_dino import shallow_dino  # noqa: F401
from support.training import FROZEN, TINY, TINY_OPTIONS, block_dataset, block_frame

from astad_core.cli.main import main
from astad_core.errors import AstadError
from astad_core.images import read_image, write_png
from astad_core.labels.dataset import open_dataset
from astad_core.scores.segmentation import SegmentationScores
from astad_core.segment.pilot import ARMS, COMPARISONS, subset, summarise
from astad_core.segment.pilot_photos import without_photos
from astad_core.segment.pilot_report import summary_table, write_report
from astad_core.segment.recipe import PRESETS

HOSTILE = "<script>alert(1)</script>"


def names(dataset):
    return [frame.name for frame in dataset.frames]


def scores(*mean_ious):
    return [SegmentationScores(value, 0.5, {HOSTILE: value, "bus": None}) for value in mean_ious]


def test_each_comparison_changes_one_thing_on_an_equal_budget():
    for on, off in ((ARMS[first], ARMS[second]) for first, second in COMPARISONS.values()):
        assert len(asdict(on).items() - asdict(off).items()) == 1
    shade, plain = (asdict(ARMS[name].recipe(TINY, 7)) for name in ("original+shade", "original"))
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
    by_arm = [scores(0.10, 0.20), scores(0.13, 0.23), scores(0.20, 0.18)]
    summary = summarise(dict(zip(("original", "restyled", "original+shade"), by_arm, strict=True)))
    results = {
        "source": HOSTILE,
        "frames": [HOSTILE],
        "method": "color",
        "references": [HOSTILE],
        "photos": [HOSTILE],
        "recipe": asdict(TINY),
        "departures_from_paper": TINY.departures(),
        "seeds": [0, 1],
        "real": [{"name": HOSTILE, "frames": [HOSTILE], "references": [], "by_prior": False, "gaps": {}, **summary}],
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


@pytest.fixture
def pilot(tmp_path, monkeypatch):
    """Runs `astad pilot` with eight photos and tiny encoders, and returns its results."""
    for module in ("jobs.styling", "scores.gap"):
        monkeypatch.setattr(f"astad_core.{module}.load_encoder", tiny_encoder)
    monkeypatch.setitem(PRESETS, "accurate", FROZEN)
    write_dataset(tmp_path / "frames", 4)
    for seed in range(8):
        picture, ids = block_scene(seed)
        picture = picture.roll(25 * seed + 25, 2) * 0.6
        write_picture(tmp_path / "real" / "images" / f"{seed}.png", picture)
        write_png(tmp_path / "real" / "labels" / f"{seed}.png", ids.roll(25 * seed + 25, 1).numpy())

    def run(*options):
        words = ["pilot", tmp_path / "frames", "--label-format=trainids", "--reference", tmp_path / "real" / "images"]
        words += ["-o", tmp_path / "pilot", "--method=color", "--frames=3", "--seeds=1", "--max-photos=2", *options]
        words += [option for option in TINY_OPTIONS if option not in ("--steps=4", "--shade")]
        assert main([*map(str, words), "--train-steps=1"]) == 0
        return json.loads((tmp_path / "pilot" / "results.json").read_text())

    return run


@pytest.mark.usefixtures("shallow_dino")
def test_with_no_labels_every_arm_is_scored_against_the_prior_on_photos_kept_aside(pilot, tmp_path):
    results = pilot()
    (aside,) = results["real"]
    assert aside["by_prior"] and list(aside["arms"]) == list(ARMS) and list(aside["gains"]) == list(COMPARISONS)
    assert [len(names) for names in (aside["frames"], results["photos"], results["references"])] == [2, 6, 2]
    assert {name.partition("-")[2] for name in aside["frames"]}.isdisjoint(
        Path(photo).stem for photo in results["photos"]
    )
    assert aside["gaps"]["plain-color"]["gap"] < aside["gaps"]["original"]["gap"]
    for name in ARMS:
        run = json.loads((tmp_path / "pilot" / "runs" / f"{name}-seed0" / "run.json").read_text())
        assert list(run["files"][0]["frames"]) == results["frames"]
        assert Path(run["sources"][0]).name == name.partition("+")[0].replace("original", "frames")
        assert (len(run["photos"]), run["recipe"]["hallucination"]) == (6 * ("photos" in name), "shade" in name)
    plain = read_image(next(tmp_path.glob("pilot/plain-color/images/*.png")))
    assert np.abs(plain.mean((0, 1)) - read_image(Path(results["references"][0])).mean((0, 1))).max() < 8
    assert "These are not accuracies" in (tmp_path / "pilot" / "report.html").read_text("utf-8")


@pytest.mark.usefixtures("shallow_dino")
def test_only_the_references_in_use_are_recorded_and_left_out_and_a_pilot_resumes(pilot, tmp_path):
    options = ["--real", tmp_path / "real", "--real-formats=trainids", "--arms", "original", "restyled+photos"]
    results = pilot(*options)
    (real,) = results["real"]
    assert real["references"] == sorted(Path(photo).stem for photo in results["references"])
    assert (len(real["frames"]), sorted(results["photos"])) == (6, sorted(results["references"]))

    shutil.rmtree(tmp_path / "pilot" / "runs" / "restyled+photos-seed0")
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("pilot/runs/*/[!.]*")}
    assert pilot(*options) == results
    assert {path: path.stat().st_mtime_ns for path in kept} == kept
