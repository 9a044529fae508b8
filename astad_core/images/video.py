"""Stills from a video, as files that can be read, hashed and uploaded like any photo."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from ..files import file_stamp
from .opening import decoding, require_moderate_size

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".mpg", ".mpeg", ".wmv"})
# A playlist with a video's name would otherwise make FFmpeg open other files.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf"}


def video_stills(video: Path, count: int) -> list[Path]:
    """At most `count` evenly spaced frames, as `<stem>_<milliseconds>.jpg` in a folder that lasts as long as we run."""
    return _extracted(video.absolute(), file_stamp(video), count)[1]


@cache
def _extracted(video: Path, stamp: tuple[int, int], count: int) -> tuple[TemporaryDirectory[str], list[Path]]:
    folder, stills = TemporaryDirectory(prefix="astad-stills-"), {}
    for milliseconds, image in _frames(video, count):
        stills[milliseconds] = Path(folder.name, f"{video.stem}_{milliseconds:08}.jpg")
        image.save(stills[milliseconds], quality=98, subsampling=0)
    return folder, list(stills.values())


def _frames(video: Path, count: int) -> Iterator[tuple[int, Image.Image]]:
    import av

    with decoding(video, "video"), video.open("rb") as file, av.open(file, "r", options=_CONTAINERS) as container:
        stream = container.streams.video[0]
        require_moderate_size(stream.width, stream.height)
        # Reading the packets is quick, and exact even where the header gives no length.
        packets: list[Any] = [
            (packet.dts if packet.pts is None else packet.pts, packet.dts, packet.is_keyframe)
            for packet in container.demux(stream)
            if packet.size
        ]
        times = sorted(time for time, _, _ in packets if time is not None)
        keyframes = {time: time if start is None else start for time, start, is_keyframe in packets if is_keyframe}
        if len(keyframes) >= count:  # These decode without the frames before them.
            times = sorted(keyframes)
        wanted = sorted({times[(2 * index + 1) * len(times) // (2 * count)] for index in range(count)})
        found = False
        for frame in _frames_at(container, wanted, keyframes):
            found = True
            yield round(frame.time * 1000), Image.fromarray(np.rot90(frame.to_ndarray(format="rgb24"), _turns(frame)))
        if not found:
            raise OSError("it holds no frames")


def _frames_at(container: Any, times: list[int], keyframes: dict[int, int]) -> Iterator[Any]:
    """The first frame from each of the sorted `times` on. `keyframes` gives where to seek for the time of each."""
    stream, position = container.streams.video[0], None
    for time in times:
        keyframe = max((known for known in keyframes if known <= time), default=times[0])
        if position is None or position < keyframe:
            container.seek(keyframes.get(keyframe, keyframe), stream=stream)
            frames = container.decode(stream)
        if frame := next((frame for frame in frames if frame.pts is not None and frame.pts >= time), None):
            position = frame.pts
            yield frame


def _turns(frame: Any) -> int:
    """Quarter turns to the left, for a phone that was held upright."""
    return round(frame.rotation / 90)
