"""What every restyling method is: `prepare` on photos, `fit` on frames, `apply`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from ..errors import AstadError
from ..labels.maps import Anchor, Draw, LabelMaps
from ..tensors import as_bytes, as_unit, is_finite
from .inputs import check_frames
from .photos import Photos
from .strength import Strength


@dataclass(frozen=True)
class Look:
    """The photos, and whatever a method has worked out from them. It serves any number of frames."""

    photos: Photos


class Graphs(NamedTuple):
    """How a method runs in ComfyUI."""

    node: str  # The id of the node that restyles
    frame: str  # The template for one frame
    dataset: str


LookT = TypeVar("LookT", bound=Look)
FitT = TypeVar("FitT")


@dataclass(frozen=True, kw_only=True)
class Restyler(ABC, Generic[LookT, FitT]):
    """A method with its options, which are its fields. Frames are `[B, 3, H, W]` in 0..1."""

    version: ClassVar[int]  # Raise it when the same inputs would give other pixels, so that no job resumes across that.
    graphs: ClassVar[Graphs | None] = None
    needs_checkpoint: ClassVar[bool] = False  # If so, the commands run it in ComfyUI.
    blends: ClassVar[bool] = False  # Whether a fit is a NamedTuple of tensors `[B, ...]` that may be averaged
    takes_bytes: ClassVar[bool] = False  # Whether `fit` and `apply` also take frames as bytes, which is quicker

    strength: float = 1.0
    class_strengths: str = ""

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= 1:
            raise AstadError(f"`strength` is {self.strength}, but must lie between 0 and 1.")

    @property
    def strengths(self) -> Strength:
        return Strength(self.strength, self.class_strengths)

    @abstractmethod
    def prepare(self, photos: Photos) -> LookT:
        """Do the work that depends only on the photos."""

    @abstractmethod
    def fit(self, look: LookT, frames: Tensor, labels: LabelMaps) -> FitT:
        """Work out the change that gives each frame the look."""

    @abstractmethod
    def apply(self, fit: FitT, frames: Tensor, labels: LabelMaps) -> Tensor:
        """Make that change, at the frames' own size."""

    def noise_seeds(self, labels: LabelMaps) -> tuple[int, ...]:
        """The seed of each frame's noise, for the manifest. Empty if the method draws none."""
        return ()

    def check(self, look: LookT, frames: Tensor, labels: LabelMaps) -> None:
        """Refuse what would otherwise fail after the work, or not fail at all."""
        check_frames(frames, labels)
        look.photos.check_classes(labels.classes)
        self.strengths.parse(labels.classes)

    def restyle(self, look: LookT, frames: Tensor, labels: LabelMaps) -> Tensor:
        """Frames may also be bytes, and then come back as bytes."""
        self.check(look, frames, labels)
        taken = frames if self.takes_bytes else as_unit(frames)
        result = self.apply(self.steady_fit(look, taken, labels), taken, labels)
        if frames.is_floating_point():
            return result
        if not is_finite(result):
            raise AstadError("The restyled frame holds NaN or infinite values. Check the photos and the model.")
        return as_bytes(result)

    def steady_fit(self, look: LookT, frames: Tensor, labels: LabelMaps) -> FitT:
        """As `fit`, but a frame of a clip takes a blend of its anchors' fits, so that the clip does not flicker."""
        if not (self.blends and any(labels.anchors)):
            return self.fit(look, frames, labels)

        @cache
        def fit_of(anchor: Anchor, draw: Draw) -> Any:
            own = LabelMaps(anchor.ids[None], labels.classes, (draw.name,), given_draws=(draw,))
            return self.fit(look, as_unit(anchor.frame[None].to(frames.device)), own)

        fits = [
            _blend([fit_of(anchor, draw) for anchor in anchors], list(anchors.values()))
            if anchors
            else self.fit(look, frames[row, None], labels.rows([row]))
            for row, (anchors, draw) in enumerate(zip(labels.anchors, labels.draws, strict=True))
        ]
        return _joined(fits)


def _blend(fits: list[Any], weights: list[float]) -> Any:
    return type(fits[0])(*(sum(map(torch.mul, parts, weights)) for parts in zip(*fits, strict=True)))


def _joined(fits: list[Any]) -> Any:
    return type(fits[0])(*map(torch.cat, zip(*fits, strict=True)))
