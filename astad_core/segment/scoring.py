"""Scores of a segmenter against labels."""

from collections.abc import Collection

import torch

from ..errors import AstadError
from ..labels.checks import require_same_classes
from ..labels.classes import UNLABELLED
from ..labels.dataset import Dataset
from ..progress import Track, untracked
from ..scores.segmentation import ConfusionMatrix, SegmentationScores
from .loading import read_ahead
from .network import as_images
from .segmenter import Segmenter


def evaluate(
    segmenter: Segmenter,
    dataset: Dataset,
    ignore: Collection[str] = (),
    track: Track = untracked,
    bfloat16: bool = False,
) -> SegmentationScores:
    """One confusion matrix over all frames, at the labels' own size. Classes in `ignore` count as unlabelled."""
    classes = segmenter.classes
    require_same_classes(classes, dataset.classes, "the segmenter", dataset.root)
    if unknown := set(ignore) - set(classes.names):
        raise AstadError(f"There is no class {', '.join(sorted(unknown))}. Choose from {', '.join(classes.names)}.")
    kept = torch.arange(UNLABELLED + 1, dtype=torch.uint8)
    kept[[classes.names.index(name) for name in ignore]] = UNLABELLED
    matrix = ConfusionMatrix(len(classes))
    for rgb, ids in track(read_ahead(dataset.read, dataset.frames, segmenter.device), len(dataset)):
        predicted = segmenter.segment(as_images(rgb[None], segmenter.device)[0], bfloat16)
        matrix.add(predicted, kept[torch.tensor(ids, dtype=torch.int32)])
    return SegmentationScores.of(matrix, classes, str(dataset.root))
