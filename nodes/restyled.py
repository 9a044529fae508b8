"""What a restyling node passes on."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, fields

from torch import Tensor

from ..astad_core.labels.maps import LabelMaps
from ..astad_core.scores.frame import Scores, frame_scores
from ..astad_core.transfer.photos import Photos
from ..astad_core.transfer.unlabelled import with_inferred_labels
from .host.prior import managed_prior
from .sockets import to_image


@dataclass(frozen=True, kw_only=True)
class RestyledLabels(LabelMaps):
    """They bring later nodes the photos and the bank that were really used, and the frames' scores."""

    photos: Photos
    scores: list[Scores]
    scored_image: Callable[[], Tensor | None]  # A weak reference


def restyled_results(
    frames: Tensor, images: Tensor, labels: LabelMaps, photos: Photos
) -> tuple[Tensor, RestyledLabels, list[float]]:
    """The values of `restyled_outputs`, from `frames` and their restyled `images`, both `[B, 3, H, W]`."""
    image = to_image(images)
    scores = [frame_scores(*row, labels.classes) for row in zip(frames, images, labels.ids, strict=True)]
    parts = {part.name: getattr(labels, part.name) for part in fields(LabelMaps)}
    restyled = RestyledLabels(**parts, photos=photos, scores=scores, scored_image=weakref.ref(image))
    return image, restyled, [own["fidelity"] for own in scores]


def known_scores(image: Tensor, labels: LabelMaps) -> list[Scores]:
    """Empty unless `image` is the very one that came with `labels`, since a node between may have changed it."""
    return labels.scores if isinstance(labels, RestyledLabels) and labels.scored_image() is image else []


def with_prior_labels(frames: Tensor, labels: LabelMaps, photos: Photos) -> LabelMaps:
    """For restyling frames that have no label map."""
    return with_inferred_labels(frames, labels, photos.bank, managed_prior().encoder)
