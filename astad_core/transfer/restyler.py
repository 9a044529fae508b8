"""What every restyling method is: `prepare` on photos, `fit` on frames, `apply`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeVar

from torch import Tensor

from ..labels.maps import LabelMaps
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

    strength: float = 1.0
    class_strengths: str = ""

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

    def check(self, look: LookT, frames: Tensor, labels: LabelMaps) -> None:
        """Refuse what would otherwise fail after the work, or not fail at all."""
        check_frames(frames, labels)
        look.photos.check_classes(labels.classes)
        self.strengths.parse(labels.classes)

    def restyle(self, look: LookT, frames: Tensor, labels: LabelMaps) -> Tensor:
        self.check(look, frames, labels)
        return self.apply(self.fit(look, frames, labels), frames, labels)
