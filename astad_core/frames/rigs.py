"""What names say about frames: their order, and which were taken at one instant by the cameras of a rig."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from .frame import Frame

MAX_NUMBERED_CAMERAS = 8
TIMESTAMP = 10**9

_SIDE = "front|back|rear|left|right|side|cent(?:er|re)|top|wide|narrow|fisheye|stereo"
_NAMED = rf"(?<![a-z])(?:(?:{_SIDE})+|fv|rv|mv[lr]|omni_[fblr]|cam|camera)(?![a-z])|(?:left|right)(?=img8bit)"
_NUMBERED = (
    r"(?<![a-z])(?:cam|camera|view)[ _-]?\d{1,2}(?![a-z\d])|(?<![a-z])(?:images?|img|rgb)[ _-]?\d{1,2}(?=/)"
    r"|(?<=\d{3})[_-]\d{1,2}$"
)
_NAMED_CAMERA, _ANY_CAMERA = re.compile(_NAMED), re.compile(f"{_NUMBERED}|{_NAMED}")

Instant = tuple[int, ...]  # The numbers in a name, but for the camera's
Rig = dict[Instant, dict[str, Frame]]  # By camera


def find_rigs(frames: Sequence[Frame]) -> dict[str, Rig]:
    """Frames by their names less the camera and the running numbers, which is also what their clips are called."""
    tracks: dict[str, dict[str, dict[Instant, Frame]]] = defaultdict(lambda: defaultdict(dict))
    pattern = _ANY_CAMERA if _has_numbered_cameras(frames) else _NAMED_CAMERA
    parsed = [_without_camera(frame.name, pattern) for frame in frames]
    stems = defaultdict(set)
    for rest, _ in parsed:
        stems[rest.rpartition("/")[0]].add(rest)
    for frame, (rest, camera) in zip(frames, parsed, strict=True):
        folder, _, stem = rest.rpartition("/")
        if len(stems[folder]) == 1:  # Each instant has a folder of its own.
            folder, _, last = folder.rpartition("/")
            stem = f"{last}/{stem}".lstrip("/")
        name = f"{folder}/{re.sub('[0-9]+', '#', stem)}".lstrip("/")
        instant = tuple(map(int, re.findall("[0-9]+", stem)))
        if instant in tracks[name][camera]:  # 1.png and 01.png
            name = frame.name
        tracks[name][camera][instant] = frame
    return {name: _rig(cameras) for name, cameras in tracks.items()}


def _has_numbered_cameras(frames: Sequence[Frame]) -> bool:
    """A rig has a few cameras and several instants. Otherwise the 7 of view_7 or clip001_7 counts frames."""
    names = [frame.name.lower() for frame in frames]
    numbers = {int(re.sub(r"\D", "", found)) for name in names for found in re.findall(_NUMBERED, name)}
    return 1 <= len(numbers) <= MAX_NUMBERED_CAMERAS and len({re.sub(_NUMBERED, "", name) for name in names}) > 1


def _without_camera(name: str, pattern: re.Pattern[str]) -> tuple[str, str]:
    camera = " ".join(dict.fromkeys(found.strip("_-") for found in pattern.findall(name.lower())))
    rest = re.sub(r"[ _.-]*\0[\0 _.-]*", "_", pattern.sub("\0", name.lower()))
    return "/".join(filter(None, (part.strip("_") for part in rest.split("/")))), camera


def _rig(cameras: dict[str, dict[Instant, Frame]]) -> Rig:
    """Cameras that stamp their own times join the nearest instant of the one with the most frames."""
    main, *others = sorted(cameras, key=lambda camera: (-len(cameras[camera]), camera))
    instants = sorted(cameras[main])
    rig = {instant: {main: frame} for instant, frame in cameras[main].items()}
    for camera in others:
        for instant, frame in cameras[camera].items():
            index = bisect_left(instants, instant)
            near = [other for other in instants[max(index - 1, 0) : index + 1] if _is_same_moment(instant, other)]
            near = [other for other in near if camera not in rig[other]]
            nearest = min(near, key=lambda other: abs(other[-1] - instant[-1]), default=instant)
            rig.setdefault(nearest, {})[camera] = frame
    return rig


def _is_same_moment(first: Instant, second: Instant) -> bool:
    """Within a tenth of a second, in whatever unit: that is a ten-billionth of the time since 1970."""
    is_stamped = bool(first) and first[-1] >= TIMESTAMP and first[:-1] == second[:-1]
    return is_stamped and abs(first[-1] - second[-1]) <= first[-1] * 1e-10
