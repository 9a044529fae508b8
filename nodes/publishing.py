"""What the nodes hand to the page's scripts."""

from pathlib import Path
from typing import Any
from uuid import uuid4

import folder_paths

from ..astad_core.images import Pixels, write_png
from ..astad_core.labels.classes import ClassSet


def temporary_path(suffix: str) -> Path:
    """A new file in the folder that `/view` serves, and that ComfyUI empties when it starts."""
    (folder := Path(folder_paths.get_temp_directory())).mkdir(parents=True, exist_ok=True)
    return folder / f"astad_{uuid4().hex}{suffix}"


def published(pixels: Pixels) -> Path:
    write_png(path := temporary_path(".png"), pixels)
    return path


def described(classes: ClassSet) -> list[dict[str, Any]]:
    return [{"name": name, "color": color} for name, color in zip(classes.names, classes.colors, strict=True)]
