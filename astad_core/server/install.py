"""A ComfyUI for people who have none, kept in a cache with whatever packages it lacks."""

import hashlib
import os
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import filelock

from ..cache import cache_folder
from ..errors import AstadError

COMFYUI_VERSION = "0.30.0"


class Installation(NamedTuple):
    folder: Path
    python: Path


def _python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def users_comfyui(folder: Path) -> Installation:
    """The user's ComfyUI, run by its own Python if it has one."""
    if not (folder / "main.py").is_file():
        raise AstadError(f"--comfyui: {folder} holds no main.py. Name ComfyUI's own folder.")
    folder = folder.absolute()
    own = [_python_in(folder / ".venv"), _python_in(folder / "venv"), folder.parent / "python_embeded/python.exe"]
    return Installation(folder, next(filter(Path.exists, own), Path(sys.executable)))


def cached_comfyui() -> Installation:
    """Fetch ComfyUI on first use. Its packages go in an environment layered over ours, which stays untouched."""
    cache = cache_folder()
    folder = cache / f"ComfyUI-{COMFYUI_VERSION}"
    base = hashlib.sha256(f"{sys.prefix} {sys.version} {version('torch')} {COMFYUI_VERSION}".encode()).hexdigest()
    environment = cache / f"environment-{base[:12]}"
    ready, python = environment / "ready", _python_in(environment)
    cache.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(cache / "install.lock"):
        if not (ready.exists() and folder.exists()):
            _set_up(folder, python)
            ready.touch()
    return Installation(folder, python)


def _set_up(folder: Path, python: Path) -> None:
    if not Path(__file__).with_name("fetch.py").exists():
        raise AstadError("The Comfy Registry's copy cannot fetch ComfyUI. Pass --comfyui DIR or --server URL.")
    from .fetch import set_up

    print(f"Setting up ComfyUI {COMFYUI_VERSION} in {folder.parent}. This happens once.", file=sys.stderr)
    set_up(folder, python, version("torch"))
