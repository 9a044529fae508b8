import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin
from support.label_files import TRAIN_IDS, stripes

from astad_core.errors import AstadError
from astad_core.images import is_flat, read_image
from astad_core.labels.decode import read_labels

NOISE = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)


@pytest.mark.parametrize("kind", ["icc", "xmp"])
def test_a_png_with_megabytes_of_metadata(tmp_path, kind):
    header = PngImagePlugin.PngInfo()
    header.add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    extra = {"icc_profile": bytes(3_000_000)} if kind == "icc" else {"pnginfo": header}
    Image.fromarray(stripes(TRAIN_IDS)).save(tmp_path / "a.png", **extra)
    assert read_image(tmp_path / "a.png")[0, :, 0].tolist() == TRAIN_IDS
    assert read_labels(tmp_path / "a.png", "trainids")[0][0].tolist() == TRAIN_IDS


def test_any_error_of_a_decoder_names_the_file(tmp_path):
    header = PngImagePlugin.PngInfo()
    header.add(b"sRGB", b"")  # Pillow raises ValueError for this.
    Image.fromarray(NOISE).save(tmp_path / "a.png", pnginfo=header)
    for read in (read_image, read_labels):
        with pytest.raises(AstadError, match=r"a\.png is not a readable image"):
            read(tmp_path / "a.png")


@pytest.mark.filterwarnings("ignore")
@given(
    suffix=st.sampled_from(["png", "jpg", "tif", "bmp", "webp"]), place=st.integers(0, 150), byte=st.integers(0, 255)
)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, suffix, place, byte):
    path = tmp_path_factory.mktemp("damaged") / f"a.{suffix}"
    Image.fromarray(NOISE).save(path)
    content = bytearray(path.read_bytes())
    content[place] = byte
    path.write_bytes(content)
    with contextlib.suppress(AstadError):
        assert read_image(path).shape[2] == 3


def test_flat_pictures():
    rgb = np.full((64, 8, 3), (10, 200, 30), np.uint8)
    rgb[5, 5] += 2
    assert is_flat(rgb)
    rgb[5, 5] += 1
    assert not is_flat(rgb)
