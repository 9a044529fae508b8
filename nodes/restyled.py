"""The labels that a restyling node passes on."""

from dataclasses import dataclass, fields

from ..astad_core.labels.maps import LabelMaps
from ..astad_core.transfer.photos import Photos


@dataclass(frozen=True)
class RestyledLabels(LabelMaps):
    """They bring ASTAD Save Dataset the photos and the bank that were really used, which the graph cannot tell it."""

    photos: Photos | None = None


def with_photos(labels: LabelMaps, photos: Photos) -> RestyledLabels:
    return RestyledLabels(**{part.name: getattr(labels, part.name) for part in fields(LabelMaps)}, photos=photos)
