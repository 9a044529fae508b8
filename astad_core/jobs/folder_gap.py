"""How far a sample of a job's frames is from its photos, before and after."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import torch

from ..errors import AstadError
from ..files import file_hash, value_hash, write_json
from ..frames.frame import Frame
from ..frames.listing import spread
from ..frames.named import frame_named
from ..images import read_image
from ..scores.gap import measure_gaps
from ..scores.gap_features import Labelled, as_measured
from ..scores.gap_report import verdict
from ..tensors import as_planes
from ..threads import on_every_core
from ..transfer.photos import Photos
from .folder_photos import PHOTOS_NAME
from .frame_reading import read_frame
from .output import OutputFolder

GAP_NAME = "gap.json"
VERSION = 1
SAMPLE = 16


def job_gap(folder: OutputFolder, photos: Photos) -> dict[str, Any]:
    """The gaps `before` and `after` with their `floor`, or an `error`. They are measured once for each sample."""
    records = (folder.records.manifest() or {})["frames"]
    names, path = spread(list(records), SAMPLE), folder.book(GAP_NAME)
    shaping = [file_hash(folder.book(PHOTOS_NAME)), *(records[name]["inputs"]["sha256"] for name in names)]
    identity = {"version": VERSION, "sample": value_hash(shaping)}
    with suppress(OSError, ValueError):
        if identity.items() <= (stored := json.loads(path.read_bytes())).items():
            return stored
    try:
        measured = _measured(folder, [frame for n in names if (frame := frame_named(folder.dataset.frames, n))], photos)
    except AstadError as error:  # The frames are done, so a model that cannot be downloaded must not fail the job.
        return {"error": str(error)}
    write_json(path, identity | measured)
    return measured


def _measured(folder: OutputFolder, frames: Sequence[Frame], photos: Photos) -> dict[str, Any]:
    def before_and_after(frame: Frame) -> list[Labelled]:
        rgb, ids = read_frame(folder.dataset, frame)
        restyled = read_image(folder.files.path(folder.tree.pictures(frame)[0]))
        return [as_measured(as_planes(picture), torch.from_numpy(ids)) for picture in (rgb, restyled)]

    pairs = list(on_every_core(before_and_after, frames))
    real = [(photo.pixels, photo.labels) for photo in photos.items]
    gaps = measure_gaps([[pair[side] for pair in pairs] for side in (0, 1)], real, photos.classes)
    before, after = gaps.datasets
    floor = asdict(gaps.floor) if gaps.floor else None
    return {"before": asdict(before), "after": asdict(after), "floor": floor, "verdict": verdict(after)}
