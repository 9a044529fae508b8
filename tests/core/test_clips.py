from unittest.mock import Mock

import numpy as np
import pytest
from support.label_files import save, street, write_files

from astad_core.frames import clips
from astad_core.frames.clips import Clips
from astad_core.labels.dataset import open_dataset


def pan(seed, count=6, step=6):
    return [street(seed, (256, 64))[0][:, step * index : step * index + 128] for index in range(count)]


def frames_in(root):
    frames = open_dataset(root, labels_optional=True).frames
    return list(map(Clips(frames).placed, frames))


def clips_in(root):
    """Each clip as lists of names, one list for each place."""
    found = {}
    for frame in sorted(frames_in(root), key=lambda frame: frame.place):
        if frame.clip:
            found.setdefault(frame.clip, {}).setdefault(frame.place, []).append(frame.name)
    return sorted(list(places.values()) for places in found.values())


@pytest.mark.parametrize(
    "name", ["{}", "town1/frame_{:06}_rgb", "{}/rgb", "sequence.0/step{}.camera", "a_7_{}_19", "clip001_{}"]
)
def test_a_drive_is_one_clip_in_the_order_of_its_numbers(tmp_path, name):
    names = [name.format(number) for number in range(7, 13)]
    write_files(tmp_path, {f"{name}.jpg": rgb for name, rgb in zip(names, pan(0), strict=True)})
    assert clips_in(tmp_path) == [[[name] for name in names]]


@pytest.mark.parametrize("name", ["images/{:05}", "view_{}", "{:06}_10", "image_{}/rgb"])
def test_running_numbers_alone_make_no_clip(tmp_path, name):
    assert not clips_in(write_files(tmp_path, {f"{name.format(seed)}.png": street(seed)[0] for seed in range(12)}))


def test_drives_are_cut_where_the_scene_jumps(tmp_path):
    pictures = [*pan(0), *pan(1), pan(3)[0], *pan(2)]
    write_files(tmp_path, {f"{number:02}.png": rgb for number, rgb in enumerate(pictures)})
    assert [(clip[0], len(clip)) for clip in clips_in(tmp_path)] == [(["00"], 6), (["06"], 6), (["13"], 6)]


@pytest.mark.parametrize(("count", "length"), [(4, 8), (5, 8), (16, 8), (32, 4)])
def test_clips_of_one_length_are_found_however_many_there_are(tmp_path, count, length):
    pictures = [rgb for seed in range(count) for rgb in pan(seed, length)]
    write_files(tmp_path, {f"{number:03}.png": rgb for number, rgb in enumerate(pictures)})
    assert list(map(len, clips_in(tmp_path))) == [length] * count


def test_a_long_drive_is_read_only_as_far_as_it_is_asked_about_and_in_any_order(tmp_path, monkeypatch):
    pictures = [rgb for seed in range(20) for rgb in pan(seed, 1 if seed % 5 == 2 else 12)]
    write_files(tmp_path, {f"{number:03}.png": rgb for number, rgb in enumerate(pictures)})
    frames = open_dataset(tmp_path, labels_optional=True).frames
    monkeypatch.setattr(clips, "thumbnail", spy := Mock(wraps=clips.thumbnail))
    lazy = Clips(frames)
    assert lazy.placed(frames[3]).place == 3
    assert (lazy.views(frames[3], 11), lazy.views(frames[3], 12)) == ([frames[11]], [])
    assert spy.call_count < len(frames) / 3
    backward = list(map(Clips(frames).placed, frames[::-1]))
    assert backward[::-1] == list(map(lazy.placed, frames))
    assert len({frame.clip for frame in backward} - {""}) == 16


def test_a_clip_outlasts_missing_and_broken_frames(tmp_path):
    write_files(tmp_path, {f"{number:02}.png": rgb for number, rgb in enumerate(pan(0, 16))})
    [clip] = {frame.clip for frame in frames_in(tmp_path)}
    for number in (0, 7, 8):
        (tmp_path / f"{number:02}.png").unlink()
    (tmp_path / "04.png").write_bytes(b"cut")
    save(tmp_path / "12.png", np.zeros((64, 128, 3), np.uint8))
    assert clip and [(frame.clip, frame.place) for frame in frames_in(tmp_path)] == [(clip, n) for n in range(13)]


@pytest.mark.parametrize(
    ("name", "cameras"),
    [
        ("drive/{camera}/{number:04}", ["front", "front_left", "rear"]),
        ("rgb_{camera}/{number:04}", ["left", "right"]),
        ("{camera}/data/{number:010}", ["image_02", "image_03"]),
        ("{number:05}_{camera}", ["cam0", "cam1"]),
        ("{number:05}_{camera}", ["0", "1"]),
        ("{number:05}/{camera}", ["back", "front"]),
        ("samples/{camera}/n008-2018__{camera}__{time}", ["CAM_BACK", "CAM_FRONT", "CAM_FRONT_LEFT"]),
    ],
)
def test_the_cameras_of_one_instant_share_a_place(tmp_path, name, cameras):
    names = [
        [name.format(camera=c, number=n, time=1533151603512404 + 500_000 * n + 9000 * i) for i, c in enumerate(cameras)]
        for n in range(4)
    ]
    write_files(tmp_path, {f"{name}.jpg": pan(i)[n] for n, row in enumerate(names) for i, name in enumerate(row)})
    assert clips_in(tmp_path) == [names]
    assert len({frame.camera for frame in frames_in(tmp_path)}) == len(cameras)


def test_unrelated_instants_of_a_rig_are_clips_of_their_own(tmp_path):
    write_files(tmp_path, {f"{side}/{n}.png": street(n)[0] for n in range(3) for side in ("left", "right")})
    assert clips_in(tmp_path) == [[[f"left/{n}", f"right/{n}"]] for n in range(3)]


@pytest.mark.parametrize(
    ("folder", "lengths"),
    [("clip-camvid", [30]), ("clip-carla-boxes", [30]), ("synthetic", []), ("real-cityscapes", [])],
)
def test_real_folders(real_data, folder, lengths):
    assert list(map(len, clips_in(real_data / folder))) == lengths
