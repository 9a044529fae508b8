"""The two shapes of an output folder: `images/` and `labels/`, or a mirror of the source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ..frames.frame import Frame
from ..images import Pixels, png_bytes
from ..labels.dataset import Dataset
from .files import OutputFiles


@dataclass(frozen=True)
class PlainTree:
    """PNG pictures in `images/`, and class ids in `labels/`."""

    books: ClassVar[str] = "."  # The folder of the manifest, the report and the bank

    dataset: Dataset
    variants: int = 1

    def picture(self, frame: Frame, variant: int = 0) -> str:
        return f"images/{self.prefix(variant)}{frame.name}.png"

    def prefix(self, variant: int) -> str:
        """With several variants each has a folder of its own, so no name can clash."""
        return f"look-{variant + 1}/" if self.variants > 1 else ""

    def encoded(self, frame: Frame, pictures: Sequence[Pixels], ids: Pixels) -> dict[str, bytes]:
        """The frame's files, given one of `pictures` `[H, W, 3]` for each variant."""
        labels = png_bytes(ids)
        files = {f"labels/{self.prefix(variant)}{frame.name}.png": labels for variant in range(self.variants)}
        return files | {self.picture(frame, variant): png_bytes(rgb) for variant, rgb in enumerate(pictures)}

    def carry_over(self, files: OutputFiles) -> list[str]:
        """Copy the source's other files, and return their names."""
        return []
