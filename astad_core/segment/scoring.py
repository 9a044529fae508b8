"""Scores of a segmenter against labels, and of restyled frames against their sources."""

from collections.abc import Callable, Collection

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import AstadError
from ..labels.checks import require_same_classes
from ..labels.classes import UNLABELLED
from ..labels.dataset import Dataset
from ..scores.segmentation import ConfusionMatrix, SegmentationScores
from .crops import read_ahead
from .networks import as_images
from .segmenter import Segmenter, network_size

LPIPS_SHORT_SIDE = 512  # The size at which the ASTAD paper works.


def evaluate(
    segmenter: Segmenter, dataset: Dataset, ignore: Collection[str] = (), on_frame: Callable[[], object] = lambda: None
) -> SegmentationScores:
    """One confusion matrix over all frames, at the labels' own size. Classes in `ignore` count as unlabelled."""
    classes = segmenter.classes
    require_same_classes(classes, dataset.classes, "the segmenter", dataset.root)
    if unknown := set(ignore) - set(classes.names):
        raise AstadError(f"There is no class {', '.join(sorted(unknown))}. Choose from {', '.join(classes.names)}.")
    kept = torch.arange(UNLABELLED + 1, dtype=torch.uint8)
    kept[[classes.names.index(name) for name in ignore]] = UNLABELLED
    matrix = ConfusionMatrix(len(classes))
    for rgb, ids in read_ahead(dataset.read, dataset.frames, depth=8):
        predicted = segmenter.segment(as_images(rgb[None], segmenter.device)[0])
        matrix.add(predicted, kept[torch.tensor(ids, dtype=torch.int32)])
        on_frame()
    return SegmentationScores.of(matrix, classes, str(dataset.root))


@torch.inference_mode()
def lpips(
    source: Dataset, restyled: Dataset, device: torch.device, on_frame: Callable[[], object] = lambda: None
) -> dict[str, float]:
    """LPIPS (AlexNet) of each restyled frame from the source frame of its name. Lower is closer."""
    from torchmetrics.image import LearnedPerceptualImagePatchSimilarity

    sources = {frame.name: frame for frame in source.frames}
    if strangers := [frame.name for frame in restyled.frames if frame.name not in sources]:
        raise AstadError(f"{source.root} has no frame {strangers[0]}. Give the dataset that {restyled.root} came from.")
    try:
        metric = LearnedPerceptualImagePatchSimilarity("alex", normalize=True).to(device)
    except OSError as error:
        raise AstadError(f"LPIPS could not download torchvision's AlexNet ({error}). Check the network.") from error

    def at_size(image: Tensor, size: tuple[int, int]) -> Tensor:
        return F.interpolate(image, size, mode="bilinear", antialias=True).clamp(0, 1)

    pairs = read_ahead(lambda frame: (source.read(sources[frame.name])[0], restyled.read(frame)[0]), restyled.frames, 8)
    distances = {}
    for frame, pair in zip(restyled.frames, pairs, strict=True):
        size = network_size((pair[0].shape[0], pair[0].shape[1]), LPIPS_SHORT_SIDE)
        distances[frame.name] = float(metric(*(at_size(as_images(rgb[None], device), size) for rgb in pair)))
        on_frame()
    return distances
