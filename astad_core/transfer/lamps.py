"""Lamps give their own light, so they stay lit however the scene's changes."""

from torch import Tensor

from ..labels.classes import ClassSet, plain_name
from .edges import Change

LAMP_WORDS = frozenset({"light", "lights", "lamp", "lamps", "streetlight", "trafficlight", "beacon"})
# A pixel is lit if it is bright, and colourful or burnt out. Each pair is where that starts, and where it is sure.
BRIGHT, COLORFUL, BURNT_OUT = (0.45, 0.7), (0.1, 0.25), (0.9, 0.98)


def lamp_classes(classes: ClassSet) -> list[int]:
    """Those whose name ends in one of LAMP_WORDS: a street light, but not a light pole."""
    return [index for index, name in enumerate(classes.names) if plain_name(name).rpartition(" ")[2] in LAMP_WORDS]


def keeping_lamps(change: Change, classes: ClassSet) -> Change:
    """As `change`, but the lit pixels of lamps stay as they are."""
    lamps = lamp_classes(classes)

    def change_unlit(pixels: Tensor, ids: Tensor) -> Tensor:
        result = change(pixels, ids)
        for class_id in lamps:
            if len(ids) and (ids ^ class_id).min() == 0:  # Far quicker than comparing
                places = (ids == class_id).nonzero()[:, 0]
                before = pixels[:, places].clamp(0, 1)
                result[:, places] = result[:, places].lerp(before, how_lit(before))
        return result

    return change_unlit


def how_lit(pixels: Tensor) -> Tensor:
    """From 0 to 1 `[N]`, for a lamp's `pixels` `[3, N]`. Bright grey is as likely its housing in sunlight."""
    dimmest, brightest = pixels.amin(0), pixels.amax(0)
    return _ramp(brightest, *BRIGHT) * _ramp(brightest - dimmest, *COLORFUL).maximum(_ramp(brightest, *BURNT_OUT))


def _ramp(values: Tensor, start: float, end: float) -> Tensor:
    return ((values - start) / (end - start)).clamp(0, 1)
