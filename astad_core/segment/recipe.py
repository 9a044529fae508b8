"""Everything that decides what a training run learns."""

import math
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from ..errors import AstadError

MODELS = (
    *(f"deeplabv3plus-resnet{depth}" for depth in (18, 50, 101)),
    *(f"segformer-b{size}" for size in range(6)),
    *(f"dinov2-{size}" for size in ("small", "base", "large")),
)
OPTIMIZERS = ("adamw", "sgd")
MAX_SIDE = 4096


def _setting(default: Any, meaning: str, **allowed: Any) -> Any:
    """A field with the help and limits that the command line, the node and validation share."""
    return field(default=default, metadata={"help": meaning, **allowed})


@dataclass(frozen=True)
class Recipe:
    model: str = _setting(MODELS[0], "The segmenter and its backbone.", choices=MODELS)
    weights: str = _setting(
        "pretrained", "The backbone's start: pretrained, random, or a Hub name or folder with a model.safetensors."
    )
    steps: int = _setting(2000, "Optimiser steps.", limits=(1, 10_000_000))
    batch_size: int = _setting(8, "Crops per step, over all processes together.", limits=(2, 4096))
    crop_size: int = _setting(256, "The side of a training crop, in pixels.", limits=(32, MAX_SIDE))
    short_side: int = _setting(
        384, "Frames, and photos later, are resized to this short side. 0 keeps their size.", limits=(0, MAX_SIDE)
    )
    optimizer: str = _setting("adamw", "AdamW learns in few steps; SGD is the paper's.", choices=OPTIMIZERS)
    learning_rate: float = _setting(1e-3, "The head's rate at the start; it decays to zero.", limits=(1e-8, 1.0))
    keep_statistics: bool = _setting(
        True, "The backbone's batch norms keep their pretrained statistics, which suits small crops and short runs."
    )
    hallucination: bool = _setting(True, "Also train on each crop in a hallucinated style.")
    style_weight: float = _setting(
        10.0, "The weight of style consistency, which needs hallucination. 0 is off.", limits=(0.0, 1000.0)
    )
    retrospection_weight: float = _setting(
        1.0, "The weight that keeps objects' features near the pretrained ones. 0 is off.", limits=(0.0, 1000.0)
    )
    basis_epochs: int = _setting(3, "Epochs between selections of the basis styles.", limits=(1, 1_000_000))
    seed: int = _setting(0, "Decides the head's start, the crops and the styles.", limits=(0, 2**64 - 1))

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, rules = getattr(self, setting.name), setting.metadata
            if "choices" in rules and value not in rules["choices"]:
                raise AstadError(f"{setting.name} is {value!r}. Choose from {', '.join(rules['choices'])}.")
            low, high = rules.get("limits", (-math.inf, math.inf))
            if "limits" in rules and not low <= value <= high:
                raise AstadError(f"{setting.name} is {value}. Choose a value from {low} to {high}.")
        if 0 < self.short_side < self.crop_size:
            raise AstadError(
                f"crop_size ({self.crop_size}) is larger than short_side ({self.short_side}), so crops would not fit "
                "in the frames. Lower the first or raise the second."
            )

    def departures(self) -> list[str]:
        """How this differs from the recipe in the SHADE paper, in words."""
        paper = asdict(PRESETS["paper"])
        return [
            f"{name} {value} (paper: {paper[name]})"
            for name, value in asdict(self).items()
            if name != "seed" and value != paper[name]
        ]

    def note(self) -> str:
        return f"Departures from the paper's recipe: {', '.join(self.departures()) or 'none'}"


PRESETS = {
    "quick": Recipe(),
    "paper": Recipe(
        model="deeplabv3plus-resnet50",
        steps=40_000,
        crop_size=768,
        short_side=0,
        optimizer="sgd",
        learning_rate=0.01,
        keep_statistics=False,
    ),
}
WITHOUT_SHADE: dict[str, Any] = {"hallucination": False, "style_weight": 0.0, "retrospection_weight": 0.0}
