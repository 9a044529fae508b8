"""Which frames were taken one after another, or at one instant by the cameras of a rig.

Names give the order and the cameras. Only the pictures tell a drive from unrelated frames with running numbers.
"""

import re
import statistics
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

from ..errors import AstadError
from ..images import Pixels
from .continuity import likeness, thumbnail
from .folders import Confine, anywhere
from .frame import Frame
from .listing import spread

VIDEO_LIKENESS = 0.52  # Neighbours in a drive score 0.6 and more, and unrelated streets about 0.2.
CUT_LIKENESS = 0.3  # Where frames are missing, or the camera moves fast, the scene has jumped only below this.
FEW_MISSING = 5
MAX_NUMBERED_CAMERAS = 8
TIMESTAMP = 10**9
PROBES = (4, 16)  # The fewest and the most pairs that are compared before a folder is read whole

_SIDE = "front|back|rear|left|right|side|cent(?:er|re)|top|wide|narrow|fisheye|stereo"
_NAMED = rf"(?<![a-z])(?:(?:{_SIDE})+|fv|rv|mv[lr]|omni_[fblr]|cam|camera)(?![a-z])|(?:left|right)(?=img8bit)"
_NUMBERED = (
    r"(?<![a-z])(?:cam|camera|view)[ _-]?\d{1,2}(?![a-z\d])|(?<![a-z])(?:images?|img|rgb)[ _-]?\d{1,2}(?=/)"
    r"|(?<=\d{3})[_-]\d{1,2}$"
)
_NAMED_CAMERA, _ANY_CAMERA = re.compile(_NAMED), re.compile(f"{_NUMBERED}|{_NAMED}")

_Instant = tuple[int, ...]  # The numbers in a name, but for the camera's
_Rig = dict[_Instant, dict[str, Frame]]  # By camera


def with_clips(frames: Sequence[Frame], confine: Confine = anywhere) -> list[Frame]:
    """The same frames in the same order, with `clip`, `camera` and `place` filled in for those that have a clip.

    It reads a few pictures in each folder, and every picture of one camera where those are from a video.
    """
    placed = {}
    with ThreadPoolExecutor() as pool:
        for name, rig in _rigs(frames).items():
            instants = sorted(rig)
            runs = _runs(instants, [_main_view(rig[instant]) for instant in instants], pool, confine)
            clips = [run for run in runs if len(run) > 1 or len(rig[run[0]]) > 1]
            for number, clip in enumerate(clips):
                title = f"{name} ({number + 1})" if number or not name else name
                for place, instant in enumerate(clip):
                    for camera, frame in rig[instant].items():
                        placed[frame.name] = replace(frame, clip=title, camera=camera, place=place)
    return [placed.get(frame.name, frame) for frame in frames]


def _rigs(frames: Sequence[Frame]) -> dict[str, _Rig]:
    """Frames by their names less the camera and the running numbers, which is also what their clips are called."""
    tracks: dict[str, dict[str, dict[_Instant, Frame]]] = defaultdict(lambda: defaultdict(dict))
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


def _rig(cameras: dict[str, dict[_Instant, Frame]]) -> _Rig:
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


def _is_same_moment(first: _Instant, second: _Instant) -> bool:
    """Within a tenth of a second, in whatever unit: that is a ten-billionth of the time since 1970."""
    is_stamped = bool(first) and first[-1] >= TIMESTAMP and first[:-1] == second[:-1]
    return is_stamped and abs(first[-1] - second[-1]) <= first[-1] * 1e-10


def _main_view(cameras: dict[str, Frame]) -> Frame:
    """What lies ahead changes least from frame to frame."""
    return cameras[min(cameras, key=lambda camera: ("front" not in camera, len(camera), camera))]


def _runs(
    instants: list[_Instant], views: list[Frame], pool: ThreadPoolExecutor, confine: Confine
) -> Iterator[list[_Instant]]:
    """The instants, cut wherever the scene jumps. An unreadable or blank frame stays with those around it."""

    def look(frame: Frame) -> Pixels | None:
        try:
            confine(frame.image)
        except AstadError:  # That frame will fail alone, when it is read.
            return None
        return thumbnail(frame.image)

    def is_continuous(index: int) -> bool | None:
        first, second = look(views[index]), look(views[index + 1])
        return None if first is None or second is None else likeness(first, second) >= VIDEO_LIKENESS

    probes = spread(range(len(views) - 1), min(max(len(views) // 8, PROBES[0]), PROBES[1]))
    answers = [answer for answer in pool.map(is_continuous, probes) if answer is not None]
    if not any(answers) or 3 * sum(answers) < len(answers):
        yield from ([instant] for instant in instants)
        return

    seen = ((index, picture) for index, picture in enumerate(pool.map(look, views)) if picture is not None)
    steps = [(start, end, likeness(first, second)) for (start, first), (end, second) in pairwise(seen)]
    usual = statistics.median(score for _, _, score in steps)
    least = min(max(0.65 * usual, CUT_LIKENESS), VIDEO_LIKENESS)
    stride = statistics.median(_distance(*pair) for pair in pairwise(instants))
    cuts = [0]
    for start, end, score in steps:
        few_missing = 1.5 * stride < _distance(instants[start], instants[end]) <= (FEW_MISSING + 1) * stride
        if score < (CUT_LIKENESS if few_missing else least):
            cuts.append(end)
    yield from (instants[start:end] for start, end in pairwise([*cuts, len(instants)]))


def _distance(first: _Instant, second: _Instant) -> float:
    """How far the running number moves. Where an earlier number changes, as a drive's does, it starts again."""
    changes = [b - a for a, b in zip(first, second, strict=True) if a != b]
    return changes[0] if min(changes) > 0 else float("inf")
