"""Which frames were taken one after another. Only the pictures tell a drive from unrelated frames with numbers."""

import statistics
import threading
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from ..errors import AstadError
from ..images import Pixels
from ..threads import on_every_core
from .continuity import likeness, thumbnail
from .folders import Confine, anywhere
from .frame import Frame
from .rigs import Instant, Rig, find_rigs

VIDEO_LIKENESS = 0.52  # Neighbours in a drive score 0.6 and more, and unrelated streets about 0.2.
CUT_LIKENESS = 0.3  # Where frames are missing, or the camera moves fast, the scene has jumped only below this.
FEW_MISSING = 5
PROBES = (4, 16)  # The fewest and the most pairs that tell whether a folder is a video
GOLDEN_RATIO = 0.618
READ_TOGETHER = 16


class Clips:
    """A dataset's clips. Pictures are read only as far as the questions reach, so a long drive starts at once."""

    def __init__(self, frames: Sequence[Frame], confine: Confine = anywhere) -> None:
        self._found: dict[str, tuple[_Sequence, int, str]] = {}
        for name, rig in find_rigs(frames).items():
            sequence = _Sequence(name, rig, confine)
            for index, cameras in enumerate(sequence.cameras):
                self._found |= {frame.name: (sequence, index, camera) for camera, frame in cameras.items()}

    def placed(self, frame: Frame) -> Frame:
        """`frame` with `clip`, `camera` and `place` filled in, if it has a clip."""
        sequence, index, camera = self._found[frame.name]
        title, start = sequence.clip_at(index)
        return replace(frame, clip=title, camera=camera, place=index - start) if title else frame

    def views(self, frame: Frame, place: int) -> list[Frame]:
        """Every camera's frame at that place in the clip of `frame`, or none if the clip ends before it."""
        sequence, index, _ = self._found[frame.name]
        _, start = sequence.clip_at(index)
        is_inside = start + place < len(sequence.cameras) and sequence.clip_at(start + place)[1] == start
        return list(sequence.cameras[start + place].values()) if is_inside else []


class _Sequence:
    """A rig's instants in order, cut wherever the scene jumps. An unreadable or blank frame stays with those before."""

    def __init__(self, name: str, rig: Rig, confine: Confine) -> None:
        self._name, self._instants, self._confine = name, sorted(rig), confine
        self.cameras = [rig[instant] for instant in self._instants]
        self._starts, self._titles, self._clip_count = [0], list[str](), 0  # Of the runs between cuts
        self._read = 0  # How many instants have been looked at
        self._latest: tuple[int, Pixels] | None = None  # The last readable one
        self._lock = threading.Lock()

    def clip_at(self, index: int) -> tuple[str, int]:
        """The title and the first index of the clip around `index`. A lone frame has no title."""
        with self._lock:
            while self._read < min(index + 2, len(self.cameras)):  # The next instant says whether this one is alone.
                self._read_on()
            run = bisect_right(self._starts, index) - 1
            while len(self._titles) <= run:
                self._titles.append(self._next_title())
            return self._titles[run], self._starts[run]

    def _next_title(self) -> str:
        run = len(self._titles)
        start, end, *_ = *self._starts[run : run + 2], len(self.cameras)
        if end == start + 1 and len(self.cameras[start]) == 1:
            return ""
        self._clip_count += 1
        return f"{self._name} ({self._clip_count})" if self._clip_count > 1 or not self._name else self._name

    def _read_on(self) -> None:
        if self._least_likeness is None:
            self._starts, self._read = list(range(len(self.cameras))), len(self.cameras)
            return
        indices = range(self._read, min(self._read + READ_TOGETHER, len(self.cameras)))
        for index, picture in zip(indices, self._thumbnails(indices), strict=True):
            if picture is None:
                continue
            if self._latest:
                earlier, earlier_picture = self._latest
                step = _distance(self._instants[earlier], self._instants[index])
                few_missing = 1.5 * self._stride < step <= (FEW_MISSING + 1) * self._stride
                if likeness(earlier_picture, picture) < (CUT_LIKENESS if few_missing else self._least_likeness):
                    self._starts.append(index)
            self._latest = index, picture
        self._read = indices.stop

    @cached_property
    def _least_likeness(self) -> float | None:
        """Of two neighbours in one clip, going by a few pairs. None if these are not from a video."""
        steps = len(self.cameras) - 1
        count = min(max(steps // 8, PROBES[0]), PROBES[1], steps)
        # Evenly spaced pairs could all fall on the cuts between clips of one length.
        probes = [int((part + part * GOLDEN_RATIO % 1) * steps / count) for part in range(count)]
        pictures = self._thumbnails([*probes, *(index + 1 for index in probes)])
        pairs = zip(pictures[: len(probes)], pictures[len(probes) :], strict=True)
        scores = [likeness(first, second) for first, second in pairs if first is not None and second is not None]
        if not scores or 3 * sum(score >= VIDEO_LIKENESS for score in scores) < len(scores):
            return None
        return min(max(0.65 * statistics.median(scores), CUT_LIKENESS), VIDEO_LIKENESS)

    @cached_property
    def _stride(self) -> float:
        return statistics.median(_distance(*pair) for pair in pairwise(self._instants))

    def _thumbnails(self, indices: Sequence[int]) -> list[Pixels | None]:
        def look(index: int) -> Pixels | None:
            image = _main_view(self.cameras[index]).image
            try:
                self._confine(image)
            except AstadError:  # That frame will fail alone, when it is read.
                return None
            return thumbnail(image)

        return list(on_every_core(look, indices))


def _main_view(cameras: dict[str, Frame]) -> Frame:
    """What lies ahead changes least from frame to frame."""
    return cameras[min(cameras, key=lambda camera: ("front" not in camera, len(camera), camera))]


def _distance(first: Instant, second: Instant) -> float:
    """How far the running number moves. Where an earlier number changes, as a drive's does, it starts again."""
    changes = [b - a for a, b in zip(first, second, strict=True) if a != b]
    return changes[0] if min(changes) > 0 else float("inf")
