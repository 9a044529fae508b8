"""`astad batch --method color`, with no ComfyUI: the output folder never misleads."""

import json
import shutil
import threading
import weakref

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from support.datasets import contents, manifest_of, wait_until, write_dataset, write_photos

from astad_core.cli.main import main
from astad_core.errors import AstadError
from astad_core.images import read_image, write_png
from astad_core.jobs import chunks, overlap
from astad_core.jobs.job import Job
from astad_core.jobs.output import OutputFolder
from astad_core.jobs.styling import Styling
from astad_core.labels.classes import CITYSCAPES
from astad_core.labels.dataset import open_dataset
from astad_core.progress import Watcher
from astad_core.segment.recipe import Recipe
from astad_core.segment.training import train
from astad_core.transfer.color import ColorRestyler

pytestmark = pytest.mark.usefixtures("quick_prior")

NAMES = ["a", "town 1/b", "town 1/größe.v2", "z&<b>c"]
ROAD, SKY = (CITYSCAPES.names.index(name) for name in ("road", "sky"))


@pytest.fixture
def sim(tmp_path):
    return write_dataset(tmp_path / "sim", NAMES)


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", "dusk", "night")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def batch(sim, photos, out, capsys, monkeypatch):
    monkeypatch.setattr("astad_core.server.connection.started_server", None)  # Starting one would raise.

    def run(*options, source=sim, into=out):
        arguments = ("batch", source, "--reference", photos, "--method", "color", "-o", into, *options)
        return main(list(map(str, arguments))), "".join(capsys.readouterr())

    return run


def pictures(folder):
    return contents(folder / "images")


def dates(folder):
    return {path: path.stat().st_mtime_ns for path in (folder / "images").rglob("*.png")}


def relabel(sim, change):
    for path in (sim / "labels").rglob("*.png"):
        write_png(path, change(np.array(Image.open(path))))


def swap_road_and_sky(ids):
    return np.where(ids == ROAD, SKY, np.where(ids == SKY, ROAD, ids))


class StopAfterOneChunk(Watcher):
    def frames(self, done, total):
        raise KeyboardInterrupt


def interrupted(sim, photos, out):
    job = Job(open_dataset(sim), Styling(ColorRestyler(), sorted(photos.iterdir())), out)
    with pytest.raises(KeyboardInterrupt):
        job.run(StopAfterOneChunk(), chunk=2)
    assert len(pictures(out)) == 2


def test_the_output_is_a_dataset_with_the_same_names_sizes_and_labels(batch, sim, out):
    write_dataset(sim, ["other size"], size=(131, 77))
    (sim / "images" / "Thumbs.db").write_bytes(b"junk")
    before = contents(sim)
    status, said = batch()
    assert (status, "5 done, 0 failed, 0 missing, 0 left out." in said) == (0, True)
    original, restyled = open_dataset(sim), open_dataset(out)
    assert [frame.name for frame in restyled.frames] == sorted([*NAMES, "other size"])
    for old, new in zip(original.frames, restyled.frames, strict=True):
        (old_rgb, old_ids), (new_rgb, new_ids) = original.read(old), restyled.read(new)
        assert np.array_equal(old_ids, new_ids)
        assert new_rgb.mean() < 0.9 * old_rgb.mean()
        with Image.open(new.label) as stored:
            assert stored.mode == "L"
    assert contents(sim) == before

    record = manifest_of(out)["frames"]["a"]
    assert record["inputs"]["sha256"] == [before["images/a.png"], before["labels/a.png"]]
    assert 0.8 < record["fidelity"] <= 1
    report = (out / "report.html").read_text("utf-8")
    gap = json.loads((out / "gap.json").read_bytes())
    assert (gap["after"]["gap"] < gap["before"]["gap"], f"<b>{gap['after']['gap']:.1f}</b>" in report) == (True, True)
    assert ("z&amp;&lt;b&gt;c" in report, "<b>c" in report, "<b>night.png</b>" in report) == (True, False, True)


@pytest.mark.parametrize("combination", ["pool", "one_per_frame", "hallucinate"])
def test_the_chunk_size_changes_nothing(batch, out, combination):
    for size in (1, 3):
        assert batch("--chunk", size, "--combine", combination, into=out / str(size))[0] == 0
    assert contents(out / "1") == contents(out / "3")


def test_a_dataset_with_its_own_classes_is_restyled_class_by_class(batch, tmp_path, out):
    hall, colors = tmp_path / "hall", {"floor": (90, 90, 90), "shelf": (60, 90, 170), "crate": (190, 140, 70)}

    def warehouse(seed, light):
        rng, ids = np.random.default_rng(seed), np.ones((96, 192), np.uint8)
        ids[:40] = 0  # A camera under the roof sees the floor at the top.
        left = rng.integers(10, 120)
        ids[50:90, left : left + 50] = 2
        rgb = np.array(list(colors.values()))[ids] * light + rng.normal(0, 6, (96, 192, 1))
        return rgb.clip(0, 255).astype(np.uint8), ids

    for seed in range(3):
        for kind, pixels in zip(("rgb", "seg"), warehouse(seed, 1.0), strict=True):
            write_png(hall / kind / f"{seed * 7}.png", pixels)
    (hall / "classes.txt").write_text("\n".join(colors))
    write_png(tmp_path / "dim.png", warehouse(9, 0.5)[0])
    assert batch("--reference", tmp_path / "dim.png", "--class-strengths", "crate: 0", source=hall)[0] == 0
    restyled = open_dataset(out)
    (before, _), (after, ids) = warehouse(0, 1.0), restyled.read(restyled.frames[0])
    assert restyled.classes.names == tuple(colors)
    assert np.array_equal(after[ids == 2], before[ids == 2])
    assert abs(after[ids == 0].mean() - 45) < 5


def test_corrected_labels_give_what_a_fresh_run_gives(batch, sim, out, tmp_path):
    batch(into=tmp_path / "fresh")
    relabel(sim, swap_road_and_sky)
    assert (batch("--label-format", "trainids")[0], out.exists()) == (1, False)
    batch("--label-format", "trainids", "--trust-labels")
    assert len(pictures(out).items() - pictures(tmp_path / "fresh").items()) == len(NAMES)
    relabel(sim, swap_road_and_sky)
    status, said = batch()
    assert (status, "a.png has changed" in said) == (0, True)
    assert pictures(out) == pictures(tmp_path / "fresh")


def test_correcting_one_frame_of_the_bank_redoes_the_others_too(batch, sim, out, tmp_path):
    batch()
    write_png(sim / "labels/a.png", np.array(Image.open(sim / "labels/a.png")).clip(1))
    batch()
    batch(into=tmp_path / "fresh")
    assert pictures(out) == pictures(tmp_path / "fresh")


def test_frames_added_in_the_middle_of_a_job_get_the_same_look(batch, sim, photos, out, tmp_path):
    batch(into=tmp_path / "undisturbed")
    interrupted(sim, photos, out)
    write_dataset(sim, ["0", "1", "2"], size=(160, 120))
    assert batch()[0] == 0
    assert pictures(tmp_path / "undisturbed").items() < pictures(out).items()


def test_another_dataset_in_the_same_place_is_refused(batch, sim, out):
    batch()
    before = contents(out)
    write_dataset(sim, NAMES, size=(160, 120))
    status, said = batch()
    assert (status, "made from another dataset" in said, contents(out)) == (1, True, before)


def test_a_changed_algorithm_is_refused(batch, monkeypatch):
    batch()
    monkeypatch.setattr(ColorRestyler, "version", ColorRestyler.version + 1)
    assert "another version of ASTAD" in batch()[1]


def test_the_same_job_is_known_however_it_is_spelled(batch, sim, photos, out, tmp_path):
    batch("--class-strengths", "sky: 0.5")
    written = dates(out)
    moved = shutil.copytree(sim, tmp_path / "moved", copy_function=shutil.copy)
    shutil.rmtree(sim)
    (photos / "dusk.png").rename(photos / "evening.png")
    spelled = ("--label-format", "trainids", "--strength", 1, "--combine", "pool", "--seed", 0, "--max-photos", 5)
    assert batch(*spelled, "--class-strengths", "Sky:0.5", source=f"{moved}/")[0] == 0
    assert dates(out) == written


def test_changed_settings_and_foreign_folders_are_refused_by_name(batch, sim, photos, out):
    batch()
    before = contents(out) | contents(sim)
    refusals = {
        "(strength was the default, now 0.5)": batch("--strength", 0.5),
        "(photos: night.png is gone)": batch("--reference", photos / "dusk.png"),
        "lies in the dataset": batch(into=sim),
        "did not write": batch(into=out / "images"),
    }
    for message, (status, said) in refusals.items():
        assert (status, message in said) == (1, True), said
    assert contents(out) | contents(sim) == before


def test_a_mistake_in_the_settings_does_not_bind_the_folder(batch):
    status, said = batch("--class-strengths", "skyy: 1")
    assert (status, "no class 'skyy'" in said) == (1, True)
    assert batch()[0] == 0


@pytest.mark.parametrize(
    "option",
    [("--steps", 5), ("--megapixels", 1), ("--plain-decode",), ("--checkpoint", "a.safetensors"), ("--workers", 2)],
)
def test_an_option_that_nothing_uses_is_an_error(batch, out, option):
    status, said = batch(*option)
    assert (status, option[0] in said, out.exists()) == (1, True, False)


@pytest.mark.parametrize("mishap", ["deleted", "renamed", "damaged"])
def test_a_stale_frame_is_set_aside_and_comes_back_with_its_source(batch, sim, out, tmp_path, mishap):
    batch()
    before, written = pictures(out), dates(out)
    shutil.copytree(sim, tmp_path / "backup")
    for kind in ("images", "labels"):
        path = sim / kind / "a.png"
        if mishap == "damaged":
            path.write_bytes(path.read_bytes()[:99])
        else:
            path.rename(path.with_stem("new") if mishap == "renamed" else tmp_path / "bin")
    assert "Set aside: a:" in batch()[1]
    assert "a" not in [frame.name for frame in open_dataset(out).frames]
    assert contents(out)[".set-aside/images/a.png"] == before["a.png"]

    shutil.rmtree(sim)
    shutil.copytree(tmp_path / "backup", sim)
    assert batch()[0] == 0
    assert (pictures(out), dates(out)) == (before, written)


def test_truncated_or_deleted_outputs_are_done_again(batch, out):
    batch()
    before = contents(out)
    (out / "labels/a.png").unlink()
    for name in ("images/town 1/b.png", "bank.safetensors"):
        (out / name).write_bytes((out / name).read_bytes()[:999])
    assert batch()[0] == 0
    assert contents(out) == before


def test_an_unfinished_folder_is_not_trained_on_and_resumes_past_damaged_records(batch, sim, photos, out, tmp_path):
    interrupted(sim, photos, out)
    with pytest.raises(AstadError, match="unfinished"):
        train([open_dataset(out)], Recipe(), tmp_path / "run")
    next((out / ".progress").glob("*.json")).write_bytes(b"")
    (out / ".progress/._x.json").write_bytes(b"\0\5\26\7Mac OS X")
    assert batch()[0] == 0
    batch(into=tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh")


def test_a_job_that_was_cut_short_counts_and_names_what_is_missing(sim, photos, out, tmp_path):
    interrupted(sim, photos, out)
    summary = OutputFolder(out, open_dataset(sim)).finish()
    assert (summary.done, summary.missing, summary.complete) == (2, NAMES[2:], False)
    with pytest.raises(AstadError, match="unfinished"):
        train([open_dataset(out)], Recipe(), tmp_path / "run")


def test_bad_frames_are_counted_and_named_and_a_rerun_picks_up_repairs(batch, sim, out):
    write_dataset(sim, ["cut", "small", "huge", "black", "flat", "alone"])
    intact = (sim / "images/cut.png").read_bytes()
    (sim / "images/cut.png").write_bytes(intact[:900])
    write_png(sim / "labels/small.png", np.full((10, 10), 255, np.uint8))
    Image.new("1", (9000, 9000)).save(sim / "images/huge.png")
    for name, level in (("black", 0), ("flat", 140)):
        write_png(sim / f"images/{name}.png", np.full((96, 192, 3), level, np.uint8))
    (sim / "labels/alone.png").unlink()

    status, said = batch("--label-format", "trainids")
    assert (status, "4 done, 5 failed, 0 missing, 1 left out." in said) == (1, True)
    reasons = {"cut": "not a readable", "small": "10×10", "huge": "64 megapixels", "black": "flat", "flat": "flat"}
    failures, report = manifest_of(out)["failures"], (out / "report.html").read_text("utf-8")
    for name, reason in reasons.items():
        assert (reason in failures[name], f"Failed: {name}:" in said, f"<dt>{name}<" in report) == (True, True, True)
    assert ("Left out: images/alone.png" in said, "<dt>images/alone.png<" in report) == (True, True)

    (sim / "images/cut.png").write_bytes(intact)
    written = dates(out)
    assert "5 done, 4 failed" in batch("--label-format", "trainids")[1]
    assert written.items() < dates(out).items()


def test_a_black_reference_is_refused(batch, tmp_path, out):
    write_png(tmp_path / "black.png", np.zeros((96, 192, 3), np.uint8))
    status, said = batch("--reference", tmp_path / "black.png")
    assert (status, "flat" in said, (out / "images").exists()) == (1, True, False), said


def test_no_single_frame_stops_the_job(batch, sim):
    write_dataset(sim, ["two\nlines", "history", *(f"bad {index}" for index in range(20))])
    for path in (sim / "images").glob("bad *"):
        path.write_bytes(b"")
    header = PngImagePlugin.PngInfo()
    header.add_itxt("XML:com.adobe.xmp", "x" * 2_000_000, zip=True)
    Image.fromarray(read_image(sim / "images/history.png")).save(sim / "images/history.png", pnginfo=header)
    for _ in range(2):
        assert "6 done, 20 failed, 0 missing" in batch()[1]


def test_frames_of_any_size_are_restyled_and_one_that_breaks_the_method_fails_alone(batch, sim, out, monkeypatch):
    rng = np.random.default_rng(0)
    for height, width in ((1, 2), (2, 1), (3, 5), (2, 3000)):
        write_png(sim / f"images/tiny {height} {width}.png", rng.integers(0, 255, (height, width, 3), np.uint8))
        write_png(sim / f"labels/tiny {height} {width}.png", rng.integers(0, 3, (height, width), np.uint8))
    apply = ColorRestyler.apply

    def breaking(self, fit, frames, labels):
        return apply(self, fit, frames[:, :2] if labels.names == ("a",) else frames, labels)

    monkeypatch.setattr(ColorRestyler, "apply", breaking)
    batch("--label-format", "trainids", "--trust-labels")
    assert list(manifest_of(out)["failures"]) == ["a"]


def test_a_record_cannot_lead_outside_the_folder(batch, sim, out):
    batch()
    manifest = manifest_of(out)
    manifest["frames"]["gone"] = manifest["frames"]["a"] | {"outputs": {"../sim/images/a.png": 1}}
    (out / "manifest.json").write_text(json.dumps(manifest))
    assert "lies outside it" in batch()[1]
    assert (sim / "images/a.png").exists()


def test_chunks_are_cut_by_their_pixels(sim, monkeypatch):
    write_dataset(sim, ["b"], size=(384, 384))
    monkeypatch.setattr(chunks, "CHUNK_PIXELS", 2 * 192 * 96)
    dataset = open_dataset(sim)
    assert [len(run) for run in chunks.within_memory(dataset, dataset.frames)] == [1, 1, 2, 1]
    assert [len(run) for run in chunks.within_memory(dataset, dataset.frames, variants=2)] == [1] * 5


def test_the_chunk_that_was_read_ahead_is_released_when_the_job_is_abandoned(sim, monkeypatch):
    monkeypatch.setattr(overlap, "IDLE_POLL_SECONDS", 0.05)
    idle, dataset = threading.Event(), open_dataset(sim)
    reader = overlap.Overlap(idle.is_set)
    reader.read(dataset, dataset.frames[:2], dataset.frames[2:])
    ahead = weakref.ref(reader._ahead.chunk.result())
    assert ahead() is not None
    idle.set()
    wait_until(lambda: ahead() is None, 30)
