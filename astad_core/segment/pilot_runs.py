"""The pilot's measurements. Each run keeps its own, so that a pilot resumes."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..devices import default_device
from ..labels.dataset import Dataset
from ..prior.learning import spread_frames
from ..scores.gap import measure_gaps
from ..scores.gap_report import verdict
from ..scores.segmentation import SegmentationScores
from .runs import file_list, read_record, write_record
from .scoring import evaluate
from .segmenter import load_segmenter

GAP_FRAMES, GAP_PHOTOS = 32, 50


def scores_of(model: Path, real_sets: Sequence[Dataset], bfloat16: bool) -> list[SegmentationScores]:
    saved = model.with_name("scores.json")
    scored = {"model_time": model.stat().st_mtime_ns, "files": [file_list(real) for real in real_sets]}
    if not saved.exists() or read_record(saved)["scored"] != scored:
        segmenter = load_segmenter(model)
        segmenter.network.to(default_device())
        scores = [asdict(evaluate(segmenter, real, bfloat16=bfloat16)) for real in real_sets]
        write_record(saved, "pilot", {"scores": scores, "scored": scored})
    return [SegmentationScores(**stored) for stored in read_record(saved)["scores"]]


def gaps_to(real: Dataset, frames: dict[str, Dataset]) -> dict[str, dict[str, Any]]:
    """The gap of each kind of `frames`, which show the same scenes. The first kind is the originals."""
    samples = [spread_frames(dataset, GAP_FRAMES) for dataset in frames.values()]
    gaps = measure_gaps(samples, spread_frames(real, GAP_PHOTOS), real.classes)
    return {kind: asdict(gap) | {"verdict": verdict(gap)} for kind, gap in zip(frames, gaps.datasets, strict=True)}
