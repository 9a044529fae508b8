"""The package as it is installed and documented, with no ComfyUI."""

import ast
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.datasets import write_dataset, write_photos

from astad_core.cli.main import COMMANDS, main

ROOT = Path(__file__).resolve().parents[2]
DOCS = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text("utf-8"), re.DOTALL)
LAYERS = {"frames": 0, "labels": 1, "scenery": 2, "prior": 2, "shade": 2, "transfer": 3, "scores": 4, "segment": 5}
LAYERS |= {"jobs": 5, "server": 6, "cli": 7}
IMPORT_ALL = """
import importlib, pkgutil, sys, astad_core
for module in pkgutil.walk_packages(astad_core.__path__, "astad_core."):
    if not module.name.endswith(("__main__", ".kernels", ".fused")):
        importlib.import_module(module.name)
print(sorted({"comfy", "folder_paths", "nodes", "transformers", "triton", "ray", "accelerate"} & sys.modules.keys()))
"""


def test_the_core_imports_without_comfyui_or_any_slow_library(tmp_path):
    assert subprocess.check_output([sys.executable, "-c", IMPORT_ALL], cwd=tmp_path, text=True).strip() == "[]"


def test_imports_point_one_way():
    for path in (ROOT / "astad_core").glob("*/**/*.py"):
        own, *folders, _ = path.relative_to(ROOT / "astad_core").parts
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level == len(folders) + 2:
                other = node.module.partition(".")[0]
                assert other not in LAYERS or LAYERS[other] < LAYERS[own], (path, other)


def test_the_documented_examples_run(tmp_path, monkeypatch, quick_prior):
    monkeypatch.chdir(tmp_path)
    write_dataset(tmp_path / "sim", ["1", "2"])
    write_photos(tmp_path / "photos", "dusk")
    names = {}
    for example in EXAMPLES:
        exec(example, names)
    assert names["image"].mean() < 0.9 * names["sim"].read(names["sim"].frames[0])[0].mean()
    assert (names["images"].shape, names["summary"].done) == ((2, *names["image"].shape), 2)
    assert names["diffused"].mean() < 0.9 * names["frame"].mean()
    assert names["score"] > 0.8
    assert (tmp_path / "restyled.png").exists()
    assert names["prediction"].shape == names["ids"].shape


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: astad {command}" in capsys.readouterr().out


def test_links_in_the_manual_lead_somewhere():
    for page in DOCS:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_wheel_holds_the_pack_inside_its_one_package(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", tmp_path, ROOT], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = wheel.namelist()
    assert {name.partition("/")[0] for name in names if ".dist-info/" not in name} == {"astad_core"}
    needed = ("pack/__init__.py", "pack/nodes/sampler.py", "pack/js/astad.js", "pack/workflows/api/color.json")
    assert {f"astad_core/{name}" for name in (*needed, "labels/formats.json", "jobs/report.html")} <= set(names)
    assert not any(name.endswith(".pyc") for name in names)
