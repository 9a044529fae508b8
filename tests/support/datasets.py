"""Small datasets of generated scenes on disk, and the command line run on them."""

import hashlib
import json
import subprocess
import sys
import time

import numpy as np

from astad_core.images import write_png
from astad_core.scenes import street_scene

ENCODER = "facebook/dinov2-small"


def write_dataset(root, names, size=(192, 96)):
    for seed, name in enumerate(names):
        rgb, ids = street_scene(seed, "day", *size)
        ids = np.pad(ids[:-2], ((0, 2), (0, 0)), constant_values=255)  # Marks the files as trainIds
        write_png(root / "images" / f"{name}.png", rgb)
        write_png(root / "labels" / f"{name}.png", ids)
    return root


def write_photos(folder, *lights):
    for index, light in enumerate(lights):
        write_png(folder / f"{light}.png", street_scene(50 + index, light, 256 - 32 * index, 128)[0])
    return folder


def contents(folder):
    """Every file's hash, hidden ones included."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_bytes())


def start_astad(*arguments, prelude="", **options):
    """`prelude` is Python that runs first, in the same process."""
    after_prelude = ["-c", f"{prelude}import runpy; runpy.run_module('astad_core', run_name='__main__')"]
    command = [sys.executable, *(after_prelude if prelude else ["-m", "astad_core"]), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", **options)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
