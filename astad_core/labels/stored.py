"""A label file's values exactly as stored, before any format gives them meaning."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ..errors import AstadError
from ..images import Pixels, open_image
from ..images.deep import is_16_bit_color, read_16_bit_color
from .formats import Color

MAX_VALUES = 4096
MIN_JUDGED_SIDE = 16  # A smaller map has too few pixels to tell right from wrong.
SMOOTHED_SHARE = 0.1  # Of the runs. Exact maps stay under 0.03, and bilinear ones are over 0.2.


@dataclass(frozen=True)
class StoredLabels:
    """A label map as runs of equal pixels, so that counting and translating values cost next to nothing.

    `ids`, `colors` and `counts` have one entry for each of the file's distinct values.
    """

    path: Path
    storage: str  # "grey", "palette", "red", "rgb16" or "color"
    ids: Sequence[int]  # Empty if the values can only be colours.
    colors: Sequence[Color]  # Empty if they can only be ids.
    counts: Sequence[int]
    palette: Sequence[Color]
    shape: tuple[int, int]
    run_values: NDArray[np.intp]  # [runs]: which distinct value
    run_lengths: NDArray[np.intp]  # [runs]

    def translate(self, targets: Sequence[int]) -> Pixels:
        """The map `[H, W]` with `targets[k]` in place of distinct value `k`."""
        return np.array(targets, np.uint8)[self.run_values].repeat(self.run_lengths).reshape(self.shape)

    def is_smoothed(self) -> bool:
        """Whether boundaries pass through single pixels whose value lies between those on either side.

        Thin objects make single pixels too, but as often as not their value lies outside.
        """
        before, value, after = self.run_values[:-2], self.run_values[1:-1], self.run_values[2:]
        single, between = self.run_lengths[1:-1] == 1, (value - before) * (after - value) > 0
        excess = int((single & between).sum()) - int((single & ~between).sum())
        return min(self.shape) >= MIN_JUDGED_SIDE and excess > SMOOTHED_SHARE * len(self.run_values)


def read_stored(path: Path) -> StoredLabels:
    storage, pixels, palette = _read_pixels(path)
    flat = pixels.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    run_lengths = np.diff(starts, append=flat.size)
    values = np.unique(flat[starts])
    if len(values) > MAX_VALUES:
        raise AstadError(f"{path} holds over {MAX_VALUES} different values, so it is a picture. Supply a label map.")
    run_values = np.searchsorted(values, flat[starts])
    counts = np.bincount(run_values, run_lengths).astype(int).tolist()

    ids: list[int] = values.tolist()
    colors: list[Color] = []
    shade = None
    if storage == "color":
        ids, colors = [], [(value & 255, value >> 8 & 255, value >> 16) for value in ids]
        shade = _shade(colors)
    elif storage == "palette":
        colors = [palette[index] for index in ids]
        is_filler = any(palette.index(palette[index]) != index for index in ids)
        shade = None if is_filler else _shade(palette)
    # Ids also come as grey or red colours: from CARLA, from editors, and from optimisers that renumber a palette.
    if shade:
        storage, ids = shade, [red for red, _, _ in colors]
    return StoredLabels(path, storage, ids, colors, counts, palette, pixels.shape, run_values, run_lengths)


def _shade(colors: Sequence[Color]) -> str | None:
    if all(red == green == blue for red, green, blue in colors):
        return "grey"
    return "red" if all(green == blue == 0 for _, green, blue in colors) else None


def _read_pixels(path: Path) -> tuple[str, NDArray[Any], list[Color]]:
    """The kind of storage, one integer for each pixel `[H, W]`, and the palette if there is one."""
    with open_image(path) as image:
        if image.format in ("JPEG", "MPO", "HEIF", "AVIF") or image.mode == "F":
            raise AstadError(
                f"{path} is a JPEG, is lossy like one or holds fractions, so its classes are inexact. "
                "Save labels as PNG."
            )
        if is_16_bit_color(image):  # Pillow would keep only the high bytes, which turns every class into 0.
            return "rgb16", read_16_bit_color(path, str(image.format).lower())[..., 0], []
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "P":
            return "palette", np.asarray(image), _palette(image)
        if image.mode.startswith("I") or image.mode == "L":
            return "grey", np.asarray(image), []
        if image.mode in ("1", "LA"):
            return "grey", np.asarray(image.convert("L")), []
        if image.mode not in ("RGB", "RGBA"):
            image = image.convert("RGB")
        packed = np.frombuffer(image.tobytes("raw", "RGBA" if image.mode == "RGBA" else "RGBX"), "<u4")
        return "color", (packed & 0xFFFFFF).reshape(image.height, image.width), []


def _palette(image: Image.Image) -> list[Color]:
    """All 256 entries, since a file may use indices past the end of its palette."""
    channels = (image.getpalette() or []) + [0] * 768
    return list(zip(channels[0:768:3], channels[1:768:3], channels[2:768:3], strict=True))
