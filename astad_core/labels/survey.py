"""Read every frame of a dataset, and collect what is wrong with it and what it holds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import AstadError
from ..frames.frame import Frame
from ..images import is_flat
from ..threads import on_every_core
from .checks import SizeMismatchError
from .dataset import Dataset
from .edges import edge_fit, is_misplaced
from .formats import Value
from .meaning import MisfitError, NothingLabelledError


@dataclass
class Survey:
    """Each list holds one message for each bad frame."""

    blank_images: list[str] = field(default_factory=list)
    blank_labels: list[str] = field(default_factory=list)
    size_mismatches: list[str] = field(default_factory=list)
    misplaced: list[str] = field(default_factory=list)
    smoothed: list[str] = field(default_factory=list)
    misfits: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    strays: set[Value] = field(default_factory=set)  # Stored values that the format lacks.
    readable: list[Frame] = field(default_factory=list)
    pixels: NDArray[np.int64] = field(default_factory=lambda: np.zeros(256, np.int64))  # By class id.
    frames_with: NDArray[np.int64] = field(default_factory=lambda: np.zeros(256, np.int64))


@dataclass(frozen=True)
class _Measured:
    blank_image: bool
    pixels: NDArray[np.int64] | None = None  # [256], for a frame with labels
    smoothed: bool = False
    misplaced: bool = False


def survey_dataset(dataset: Dataset, on_frame: Callable[[], object]) -> Survey:
    survey = Survey()
    for frame, result in zip(dataset.frames, on_every_core(partial(_measure, dataset), dataset.frames), strict=True):
        if isinstance(result, _Measured):
            _count(survey, frame, result, len(dataset.classes))
        else:
            _record(survey, result)
        on_frame()
    return survey


def _measure(dataset: Dataset, frame: Frame) -> _Measured | AstadError:
    try:
        if frame.label is None:
            return _Measured(is_flat(dataset.read_picture(frame)))
        stored = dataset.read_stored(frame)
        rgb, ids = dataset.read(frame, stored)
    except AstadError as error:
        return error
    pixels = np.array(Image.fromarray(ids).histogram(), np.int64)
    return _Measured(is_flat(rgb), pixels, stored.is_smoothed(), is_misplaced([edge_fit(rgb, ids)]))


def _count(survey: Survey, frame: Frame, measured: _Measured, class_count: int) -> None:
    if measured.blank_image:
        survey.blank_images.append(f"{frame.image} is one flat colour.")
    if measured.pixels is None:
        return
    survey.readable.append(frame)
    survey.pixels += measured.pixels
    survey.frames_with += measured.pixels > 0
    if not measured.pixels[:class_count].any():
        survey.blank_labels.append(f"{frame.label} is all unlabelled.")
    if measured.smoothed:
        survey.smoothed.append(f"{frame.label} has blended values along its boundaries.")
    if measured.misplaced:
        survey.misplaced.append(f"The boundaries in {frame.label} do not lie on the edges in {frame.image}.")


def _record(survey: Survey, error: AstadError) -> None:
    if isinstance(error, SizeMismatchError):
        survey.size_mismatches.append(str(error))
    elif isinstance(error, NothingLabelledError):
        survey.blank_labels.append(str(error))
    elif isinstance(error, MisfitError):
        survey.misfits.append(str(error))
        survey.strays.update(error.strays)
    else:
        survey.unreadable.append(str(error))
