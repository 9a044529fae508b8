"""One picture of a dataset, with everything that belongs to it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Frame:
    """Its files by role, and where it stands in its dataset. Whatever is unknown is empty."""

    name: str  # The picture's path below the picture folder, with forward slashes and no extension
    image: Path
    label: Path | None = None
    others: tuple[Path, ...] = ()  # Depth, instances, boxes, calibration
    split: str = ""  # "train", "val" or "test"
    clip: str = ""  # Shared by the frames of one drive, whichever camera took them
    camera: str = ""
    place: int = 0  # In the clip. The cameras of one instant share it.

    @property
    def sources(self) -> tuple[Path, ...]:
        """The files that restyling and training read."""
        return (self.image, self.label) if self.label else (self.image,)
