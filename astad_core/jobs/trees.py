"""The two shapes of an output folder: `images/` and `labels/`, or a mirror of the source."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ..errors import AstadError
from ..frames.frame import Frame
from ..images import Pixels, bytes_like, png_bytes
from ..labels.dataset import Dataset
from ..labels.manifest import MIRROR_BOOKS


@dataclass(frozen=True)
class PlainTree:
    """PNG pictures in `images/`, and class ids in `labels/`. Its paths are POSIX paths below the output folder."""

    books: ClassVar[str] = "."  # The folder of the manifest, the report and the bank

    dataset: Dataset
    variants: int = 1

    @property
    def prefixes(self) -> list[str]:
        """With several variants each has a folder of its own, so no name can clash."""
        return [f"look-{number}/" for number in range(1, self.variants + 1)] if self.variants > 1 else [""]

    def check(self, frames: Sequence[Frame]) -> None:
        if unlabelled := next((frame for frame in frames if frame.label is None), None):
            raise AstadError(f"{unlabelled.image} has no label map, so only `mirror` can write it.")

    def pictures(self, frame: Frame) -> list[str]:
        """One for each variant."""
        return [f"images/{prefix}{frame.name}.png" for prefix in self.prefixes]

    def encoded(self, frame: Frame, pictures: Sequence[Pixels], ids: Pixels) -> dict[str, bytes]:
        """The frame's files, given one of `pictures` `[H, W, 3]` for each variant."""
        labels = dict.fromkeys((f"labels/{prefix}{frame.name}.png" for prefix in self.prefixes), png_bytes(ids))
        return labels | dict(zip(self.pictures(frame), map(png_bytes, pictures), strict=True))

    def copies(self) -> dict[str, Path]:
        """The source's files that go along unchanged, by where they go."""
        return {}


@dataclass(frozen=True)
class MirrorTree(PlainTree):
    """The source's own tree, with only its pictures replaced."""

    books: ClassVar[str] = MIRROR_BOOKS

    def check(self, frames: Sequence[Frame]) -> None:
        if outside := next((path for path in self.dataset.folders if self._relative(path).startswith("../")), None):
            raise AstadError(f"`mirror` copies one folder, but {outside} lies outside it. Name the whole dataset.")

    def pictures(self, frame: Frame) -> list[str]:
        return [prefix + self._relative(frame.image) for prefix in self.prefixes]

    def encoded(self, frame: Frame, pictures: Sequence[Pixels], ids: Pixels) -> dict[str, bytes]:
        return dict(zip(self.pictures(frame), (bytes_like(rgb, frame.image) for rgb in pictures), strict=True))

    def copies(self) -> dict[str, Path]:
        """A picture that was not restyled is not among them: it would pass for one that was."""
        dataset = self.dataset
        pictures = set(map(self._relative, [*(frame.image for frame in dataset.frames), *dataset.orphan_images]))
        others = [name for name in dataset.files if name not in pictures]
        return {prefix + name: dataset.root / name for prefix in self.prefixes for name in others}

    def _relative(self, path: Path) -> str:
        return os.path.relpath(path, self.dataset.root).replace(os.sep, "/")
