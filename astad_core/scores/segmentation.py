"""Scoring predicted label maps against the truth."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import AstadError
from ..labels.classes import ClassSet


class ConfusionMatrix:
    """Pixel counts over any number of maps. Unlabelled truth is skipped; an unlabelled prediction is a miss."""

    def __init__(self, class_count: int) -> None:
        self.counts = torch.zeros(class_count, class_count + 1, dtype=torch.int64)  # [truth, predicted or none]

    def add(self, predicted: Tensor, truth: Tensor) -> None:
        """Count class ids of one shape, such as `[H, W]` or `[B, H, W]`."""
        if predicted.shape != truth.shape:
            raise AstadError(
                f"The prediction's shape is {tuple(predicted.shape)} but the labels' is {tuple(truth.shape)}. "
                "Score maps of the same size."
            )
        classes, columns = self.counts.shape
        cells = truth.to(predicted.device).int().clamp(max=classes) * columns + predicted.int().clamp(max=classes)
        self.counts += cells.flatten().bincount(minlength=columns**2).view(columns, columns)[:classes].cpu()

    def present(self) -> Tensor:
        """Which classes `[K]` occur in the truth."""
        return self.counts.sum(1) > 0

    def accuracy(self) -> float:
        """The share of labelled pixels predicted rightly; NaN if there were none."""
        return float(self.counts.diagonal().sum().double() / self.counts.sum())

    def iou(self) -> Tensor:
        """Intersection over union `[K]`; NaN for the classes absent from the truth."""
        hits = self.counts.diagonal().double()
        union = self.counts.sum(1) + self.counts.sum(0)[:-1] - hits
        return torch.where(self.present(), hits / union, torch.nan)

    def mean_iou(self) -> float:
        """The mean IoU of the classes present in the truth; NaN if there were none."""
        return float(self.iou().nanmean())


@dataclass(frozen=True)
class SegmentationScores:
    """Fractions. A class that the labels lack has an IoU of None, and is not part of the mean."""

    mean_iou: float
    accuracy: float
    iou: dict[str, float | None]

    @classmethod
    def of(cls, matrix: ConfusionMatrix, classes: ClassSet, labels_name: str) -> "SegmentationScores":
        if not matrix.present().any():
            raise AstadError(f"There is no labelled pixel to score against in {labels_name}. Check the label format.")
        rows = zip(classes.names, matrix.iou().tolist(), matrix.present(), strict=True)
        return cls(matrix.mean_iou(), matrix.accuracy(), {name: iou if there else None for name, iou, there in rows})

    def table(self) -> str:
        width = max(map(len, self.iou))
        rows = [f"{name:{width}}  {'absent' if iou is None else f'{iou:.3f}'}" for name, iou in self.iou.items()]
        present = sum(iou is not None for iou in self.iou.values())
        summary = f"mIoU {self.mean_iou:.3f} over {present} of {len(rows)} classes, pixel accuracy {self.accuracy:.3f}"
        return "\n".join([summary, *rows])
