"""The classes that label maps index."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..images import Pixels

UNLABELLED = 255


def plain_name(name: str) -> str:
    return " ".join(name.replace("_", " ").lower().split())


@dataclass(frozen=True)
class ClassSet:
    """Class `k` is `names[k]`. "Things" are countable objects, as opposed to stuff such as road and sky."""

    names: tuple[str, ...]
    colors: tuple[tuple[int, int, int], ...]
    things: frozenset[int] = frozenset()

    def __len__(self) -> int:
        return len(self.names)

    @property
    def sky(self) -> int | None:
        """The sky is a source of light and not a lit surface, so every method must know its class."""
        return next((class_id for class_id, name in enumerate(self.names) if plain_name(name) == "sky"), None)

    def paint(self, ids: Pixels) -> Pixels:
        """Colour class ids `[..., H, W]` as RGB `[..., H, W, 3]`. Unlabelled pixels are black."""
        palette = np.zeros((256, 3), np.uint8)
        palette[: len(self)] = self.colors
        return palette.take(ids, axis=0)

    def to_dict(self) -> dict[str, Any]:
        return {"names": list(self.names), "colors": [list(c) for c in self.colors], "things": sorted(self.things)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "ClassSet":
        colors = tuple((red, green, blue) for red, green, blue in stored["colors"])
        return cls(tuple(stored["names"]), colors, frozenset(stored["things"]))


_CITYSCAPES_COLORS = {
    "road": (128, 64, 128),
    "sidewalk": (244, 35, 232),
    "building": (70, 70, 70),
    "wall": (102, 102, 156),
    "fence": (190, 153, 153),
    "pole": (153, 153, 153),
    "traffic light": (250, 170, 30),
    "traffic sign": (220, 220, 0),
    "vegetation": (107, 142, 35),
    "terrain": (152, 251, 152),
    "sky": (70, 130, 180),
    "person": (220, 20, 60),
    "rider": (255, 0, 0),
    "car": (0, 0, 142),
    "truck": (0, 0, 70),
    "bus": (0, 60, 100),
    "train": (0, 80, 100),
    "motorcycle": (0, 0, 230),
    "bicycle": (119, 11, 32),
}

CITYSCAPES = ClassSet(tuple(_CITYSCAPES_COLORS), tuple(_CITYSCAPES_COLORS.values()), frozenset(range(11, 19)))
