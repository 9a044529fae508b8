import re
import subprocess
import sys

import numpy as np
import pytest
from support.label_files import TRAIN_IDS, grey, photo, plain_dataset, save

from astad_core.cli.main import main
from astad_core.images import read_image


def check(root, *options):
    return main(["check", str(root), "-o", str(root.parent / "report"), *options])


def test_a_clean_dataset_passes(tmp_path, capsys):
    root = plain_dataset(tmp_path / "data", ["a", "sub/b"], [0, 0, 13, 255])
    before = sorted(root.rglob("*"))
    assert check(root, "--label-format", "trainids") == 0
    report = capsys.readouterr().out
    assert "Format: trainids\nPairs: 2\n" in report
    assert re.search(r"road +50.00% +2\n", report) and re.search(r"sky +absent", report)
    assert read_image(tmp_path / "report/overlays/sub/b.overlay.png")[0, 2].tolist() == [0, 0, 142]
    assert sorted(root.rglob("*")) == before


def test_every_kind_of_problem_is_named(tmp_path, capsys):
    root = plain_dataset(tmp_path / "data", ["ok", "white", "void", "small", "stray", "cut"])
    for index in range(7):
        photo(root / f"images/alone{index}.png")
    grey(root / "labels/spare.png", [255])
    save(root / "images/white.png", np.full((4, 6, 3), 255, np.uint8))
    grey(root / "labels/void.png", [255] * 6)
    photo(root / "images/small.png", 3)
    grey(root / "labels/stray.png", [*TRAIN_IDS, 40])
    (root / "images/cut.png").write_bytes(b"\x89PNG")
    assert check(root, "--label-format", "trainids") == 1
    report = capsys.readouterr().out
    expected = {
        "Images without labels: 7": "alone0",
        "Labels without images: 1": "spare",
        "Blank images: 1": "white",
        "Blank labels: 1": "void",
        "Size mismatches: 1": "small",
        "Labels outside the format: 1": "stray",
        "Unreadable frames: 1": "cut",
    }
    for title, name in expected.items():
        assert re.search(rf"{title}\n.*{name}\.png", report), title
    assert "and 2 more" in report and "alone6" in (tmp_path / "report/problems.txt").read_text(encoding="utf-8")

    table = tmp_path / "report/label-table.csv"
    assert "\n40,\n" in table.read_text()
    table.write_text("edited")
    check(root, "--label-format", "trainids")
    assert table.read_text() == "edited"


def test_an_uncertain_format_stops_the_check(tmp_path, capsys):
    assert check(plain_dataset(tmp_path / "data", "a", [1, 7])) == 1
    assert "carla-0.9.13, carla-0.9.14" in capsys.readouterr().err


def test_nothing_is_written_inside_the_dataset(tmp_path, capsys):
    root = plain_dataset(tmp_path, ["val/a"])
    for dataset, output in ((root, root / "report"), (root / "images/val", root / "labels/val/report")):
        assert main(["check", str(dataset), "-o", str(output)]) == 1
        assert "inside the dataset" in capsys.readouterr().err and not output.exists()


@pytest.mark.parametrize("name", ["problems.txt", "overlays/a.overlay.png"])
@pytest.mark.parametrize("orphans", [0, 1])
def test_only_the_command_s_own_files_are_replaced(tmp_path, capsys, name, orphans):
    root = plain_dataset(tmp_path / "data", "a")
    spare = photo(root / "images/spare.png")
    assert check(root, "--label-format", "trainids") == 1
    if not orphans:
        spare.unlink()
    assert check(root, "--label-format", "trainids") == orphans and not capsys.readouterr().err
    assert (tmp_path / "report/problems.txt").exists() == bool(orphans)
    (tmp_path / "report" / name).write_text("mine")
    assert check(root, "--label-format", "trainids") == 1 and "did not write it" in capsys.readouterr().err
    assert (tmp_path / "report" / name).read_text() == "mine"


def test_check_does_not_wait_for_torch():
    code = "import sys, astad_core.cli.check; sys.exit('torch' in sys.modules or 'av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
