import contextlib

import av
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, PngImagePlugin
from pillow_heif import from_pillow
from support.label_files import TRAIN_IDS, png16, stripes

from astad_core.errors import AstadError
from astad_core.frames.folders import list_photos
from astad_core.images import bytes_like, is_flat, read_image
from astad_core.labels.decode import read_labels
from astad_core.scenes import street_scene

STREET = street_scene(0, "day", 192, 128)[0]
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


def error_of(path, expected=STREET):
    return np.abs(read_image(path).astype(int) - expected)


def turned(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


@pytest.mark.parametrize("white", [255, 1023, 4080, 4095, 16383, 65535])
def test_fewer_bits_in_a_16_bit_png(tmp_path, white):
    values = (NOISE / 255 * white).round().astype(np.uint16)
    assert error_of(png16(tmp_path / "color.png", values), NOISE).max() <= (white == 4080)
    Image.fromarray(values[..., 0]).save(tmp_path / "grey.png")
    assert error_of(tmp_path / "grey.png", NOISE[..., :1]).max() <= (white == 4080)


def test_a_dark_16_bit_picture_stays_dark(tmp_path):
    assert error_of(png16(tmp_path / "a.png", NOISE // 20 * np.uint16(257)), NOISE // 20).max() == 0


@pytest.mark.parametrize(
    ("dtype", "white"),
    [("f2", 1), ("f4", 1), ("f8", 1), ("f4", 255), ("f4", 65535), ("i4", 2**31 - 1), ("u4", 2**32 - 1), ("u2", 65535)],
)
@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "tile": (16, 16)}])
def test_float_and_32_bit_tiffs(tmp_path, dtype, white, options):
    values = (NOISE / 255 * white).astype(dtype)
    tifffile.imwrite(tmp_path / "grey.tif", values[..., 0], **options)
    tifffile.imwrite(tmp_path / "color.tif", values, photometric="rgb", **options)
    assert error_of(tmp_path / "grey.tif", NOISE[..., :1]).max() == 0 == error_of(tmp_path / "color.tif", NOISE).max()


def test_a_colour_profile_is_applied(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"#XYZ").replace(b"bXYZ", b"rXYZ").replace(b"#XYZ", b"bXYZ")
    Image.fromarray(STREET[..., ::-1]).save(tmp_path / "swapped.png", icc_profile=swapped)
    Image.fromarray(STREET).save(tmp_path / "srgb.png", icc_profile=profile)
    assert error_of(tmp_path / "swapped.png").max() <= 1 and error_of(tmp_path / "srgb.png").max() == 0


def test_a_phone_s_folder(tmp_path):
    from_pillow(Image.fromarray(STREET)).save(tmp_path / "IMG_1.HEIC", quality=95, chroma=444, tile_size=64)
    Image.fromarray(STREET).save(tmp_path / "IMG_2.png")
    for same_shot in ("IMG_1.MOV", "IMG_2.DNG", "IMG_2.AAE"):
        (tmp_path / same_shot).touch()
    photos = list_photos(tmp_path)
    assert [photo.name for photo in photos] == ["IMG_1.HEIC", "IMG_2.png"] and error_of(photos[0]).mean() < 2
    (tmp_path / "IMG_3.CR3").touch()
    with pytest.raises(AstadError, match=r"cannot be read: IMG_3\.CR3"):
        list_photos(tmp_path)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "h264"), ("a.avi", "mpeg4"), ("a.mkv", "mjpeg"), ("a.mts", "h264")]
)
@pytest.mark.parametrize("length", [20, 100])
def test_a_video_gives_evenly_spaced_stills(tmp_path, name, codec, length):
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(codec, 25, {"g": "10"}, width=64, height=48)
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for index in range(length):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), 2 * index, np.uint8))))
        container.mux(stream.encode())
    stills = list_photos(tmp_path)
    assert len(stills) == min(length, 32) and stills == sorted(stills) == list_photos(tmp_path / name)
    levels = [read_image(still).mean() for still in stills]
    assert np.allclose(levels, np.linspace(0, 2 * length - 2, len(stills)), atol=7)


def test_a_playlist_is_not_a_video(tmp_path):
    Image.fromarray(STREET).save(tmp_path / "other.png")
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.png\n")
    with pytest.raises(AstadError, match=r"a\.mp4 is not a readable video"):
        list_photos(tmp_path / "a.mp4")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif"])
def test_a_picture_is_written_as_its_source_is_stored(tmp_path, suffix, orientation):
    source, copy = tmp_path / f"source.{suffix}", tmp_path / f"copy.{suffix}"
    Image.fromarray(STREET).save(source, exif=turned(orientation))
    copy.write_bytes(bytes_like(read_image(source), source))
    assert error_of(copy, read_image(source)).mean() <= 2 * (suffix == "jpg")
    with Image.open(source) as old, Image.open(copy) as new:
        assert new.format == old.format and np.abs(np.asarray(new, int) - np.asarray(old)).mean() < 2


def test_an_alpha_channel_is_carried_over(tmp_path):
    Image.fromarray(np.dstack([NOISE, NOISE[..., 0]])).save(tmp_path / "source.png")
    (tmp_path / "copy.png").write_bytes(bytes_like(255 - NOISE, tmp_path / "source.png"))
    assert np.array_equal(Image.open(tmp_path / "copy.png"), np.dstack([255 - NOISE, NOISE[..., 0]]))
