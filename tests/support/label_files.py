"""Small label files and datasets, written the ways their makers write them."""

import struct
import zlib
from functools import cache

import numpy as np
from PIL import Image

from astad_core.labels.classes import CITYSCAPES
from astad_core.scenes import street_scene

# Road, building, traffic sign, sky and car, in each format's published ids.
TRAIN_IDS = [0, 2, 7, 10, 13]
CITYSCAPES_IDS = [7, 11, 20, 23, 26]
SYNTHIA_IDS = [3, 2, 9, 1, 8]
MAPILLARY_IDS = [13, 17, 50, 27, 55]
ALL_CITYSCAPES_IDS = [7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33]
CARLA_TAGS = list(range(1, 20))
COLORS = [CITYSCAPES.colors[index] for index in TRAIN_IDS]


def stripes(values, dtype=np.uint8):
    """Four rows, and a column for each value."""
    return np.repeat(np.array([values], dtype), 4, axis=0)


def save(path, pixels, palette=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(pixels)
    if palette is not None:
        image.putpalette([channel for index in range(256) for channel in palette.get(index, (0, 0, 0))])
    image.save(path)
    return path


def grey(path, ids):
    return save(path, stripes(ids))


def red(path, ids):
    return save(path, stripes([(value, 0, 0, 255) for value in ids]))


def indexed(path, ids, colors=COLORS):
    return save(path, stripes(ids), dict(zip(ids, colors, strict=True)))


def rgb16(path, ids):
    """Class in red and instance 976 in green."""
    return png16(path, stripes([(value, 976, 0) for value in ids], np.uint16))


def png16(path, rgb):
    """Pillow cannot write these."""
    pixels = rgb.astype(">u2")
    header = struct.pack(">IIBBBBB", rgb.shape[1], rgb.shape[0], 16, 2, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels)), b"IEND"]
    body = b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + body)
    return path


def photo(path, width=6):
    return save(path, stripes([(40 * column, 90, 200) for column in range(width)]))


def plain_dataset(root, names, ids=(*TRAIN_IDS, 255)):
    for name in names:
        photo(root / "images" / f"{name}.png", len(ids))
        grey(root / "labels" / f"{name}.png", ids)
    return root


@cache
def street(seed, size=(128, 64)):
    """A generated scene's RGB and trainIds. Callers must not change them."""
    return street_scene(seed, "day", *size)


def recoded(ids, values, other=0):
    """Each trainId becomes its entry in `values`, an id or a colour, and the rest become `other`."""
    values = values if isinstance(values, dict) else dict(enumerate(values))
    return np.array([values.get(index, other) for index in range(256)], np.uint8)[ids]


def write_files(root, files):
    """Arrays become images, and text stays text."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content, "utf-8") if isinstance(content, str) else save(root / name, content)
    return root


def street_dataset(root, count=4, labels=lambda ids: ids):
    for seed in range(count):
        write_files(root, {f"images/{seed}.png": street(seed)[0], f"labels/{seed}.png": labels(street(seed)[1])})
    return root
