"""Everything that decides what a training run learns."""

import math
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from ..errors import AstadError

MODELS = (
    *(f"frozen-dinov2-{size}" for size in ("base", "small")),
    *(f"deeplabv3plus-resnet{depth}" for depth in (18, 50, 101)),
    *(f"segformer-b{size}" for size in range(6)),
    *(f"dinov2-{size}" for size in ("small", "base", "large")),
)
OPTIMIZERS = ("adamw", "sgd")
DECODERS = ("light", "full")
MAX_SIDE = 4096
MAX_FROZEN_SIDE = 1400  # Memory grows with the square of the patches, which here are 20,000.

WITH_SHADE: dict[str, Any] = {"hallucination": True, "style_weight": 10.0, "retrospection_weight": 1.0}
WITHOUT_SHADE: dict[str, Any] = {"hallucination": False, "style_weight": 0.0, "retrospection_weight": 0.0}
# Files of version 1 do not store these settings. These values are how they were trained.
VERSION_1_SETTINGS: dict[str, Any] = {
    "scale_range": 1.0,
    "rare_share": 0.0,
    "blur_share": 0.5,
    "decoder": "light",
    "balance": 0.0,
}
# Differences from the code of SHADE's authors that no setting removes.
STANDING_DEPARTURES = (
    "no dropout in the auxiliary head",
    "small frames are padded by mirroring, not with black",
    "class-uniform crops hold a random pixel of the class, not its centroid in a tile",
    "the basis starts from the style farthest from the mean, not a random one",
    "the first block of a ResNet's last stage is not dilated",
    "enlarging aligns pixel centres, not corners",
)


def _setting(default: Any, meaning: str, **allowed: Any) -> Any:
    """A field with the help and limits that the command line, the node and validation share."""
    return field(default=default, metadata={"help": meaning, **allowed})


@dataclass(frozen=True)
class Recipe:
    model: str = _setting(
        "deeplabv3plus-resnet18",
        "A frozen DINOv2 is the most accurate for its training time; ResNets run fastest.",
        choices=MODELS,
    )
    weights: str = _setting(
        "pretrained", "The backbone's start: pretrained, random, or a Hub name or folder with a model.safetensors."
    )
    steps: int = _setting(2000, "Optimiser steps.", limits=(1, 10_000_000))
    batch_size: int = _setting(8, "Crops per step, over all processes together.", limits=(2, 4096))
    crop_size: int = _setting(256, "The side of a training crop, in pixels.", limits=(32, MAX_SIDE))
    short_side: int = _setting(
        384, "Frames and photos are resized to this short side. 0 keeps their size.", limits=(0, MAX_SIDE)
    )
    optimizer: str = _setting("adamw", "AdamW learns in few steps; SGD is the paper's.", choices=OPTIMIZERS)
    learning_rate: float = _setting(1e-3, "The head's rate at the start; it decays to zero.", limits=(1e-8, 1.0))
    keep_statistics: bool = _setting(
        True, "The backbone's batch norms keep their pretrained statistics, which suits small crops and short runs."
    )
    hallucination: bool = _setting(False, "Also train on each crop in a hallucinated style.")
    style_weight: float = _setting(
        10.0, "The weight of style consistency, which needs hallucination. 0 is off.", limits=(0.0, 1000.0)
    )
    retrospection_weight: float = _setting(
        0.0, "The weight that keeps objects' features near the pretrained ones. 0 is off.", limits=(0.0, 1000.0)
    )
    basis_epochs: int = _setting(3, "Epochs between selections of the basis styles.", limits=(1, 1_000_000))
    seed: int = _setting(0, "Decides the head's start, the crops, flips and styles.", limits=(0, 2**64 - 1))
    photo_share: float = _setting(0.75, "The share of crops taken from the photos, if any.", limits=(0.05, 1.0))
    rare_share: float = _setting(
        0.5, "The share of crops placed on a class drawn at random, so that rare ones are seen.", limits=(0.0, 1.0)
    )
    scale_range: float = _setting(1.5, "Crops are enlarged or reduced by up to this factor.", limits=(1.0, 4.0))
    blur_share: float = _setting(0.5, "The share of crops that are blurred a little.", limits=(0.0, 1.0))
    decoder: str = _setting(
        "light", "DeepLab's decoder. The paper's is full: plain convolutions and an auxiliary loss.", choices=DECODERS
    )
    balance: float = _setting(
        0.25, "A pixel's loss is divided by its class's frequency to this power. 0 is off.", limits=(0.0, 1.0)
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            name, value, rules = setting.name, getattr(self, setting.name), setting.metadata
            if "choices" in rules and value not in rules["choices"]:
                raise AstadError(f"`{name}` is {value!r}. Choose from {', '.join(rules['choices'])}.")
            low, high = rules.get("limits", (-math.inf, math.inf))
            if "limits" in rules and not low <= value <= high:
                raise AstadError(f"`{name}` is {value}. Choose a value from {low} to {high}.")
        if self.is_frozen and (
            unused := [name for name in STEP_SETTINGS if getattr(self, name) != getattr(Recipe, name)]
        ):
            raise AstadError(
                f"{self.model} is fitted without steps, so it has no use for `{unused[0]}`. Leave that at "
                f"{getattr(Recipe, unused[0])}, or choose another `model`."
            )
        if 0 < self.short_side < self.crop_size and not self.is_frozen:
            raise AstadError(
                f"`crop_size` ({self.crop_size}) is larger than `short_side` ({self.short_side}), so crops would not "
                "fit in the frames. Lower the first or raise the second."
            )
        if self.is_frozen and self.short_side > MAX_FROZEN_SIDE:
            raise AstadError(f"`short_side` is {self.short_side}, and {self.model} takes at most {MAX_FROZEN_SIDE}.")
        if self.decoder == "full" and not self.model.startswith("deeplab"):
            raise AstadError(f"Only DeepLab has a full decoder, and `model` is {self.model}. Set `decoder` to light.")

    @classmethod
    def from_stored(cls, settings: dict[str, Any]) -> "Recipe":
        """A frozen model drops the settings that it never used, whose defaults may have changed since."""
        if cls(model=settings["model"]).is_frozen:
            return cls(**{name: value for name, value in settings.items() if name not in STEP_SETTINGS})
        return cls(**VERSION_1_SETTINGS | settings)

    @property
    def is_frozen(self) -> bool:
        return self.model.startswith("frozen-")

    @property
    def uses_shade(self) -> bool:
        return self.hallucination or self.retrospection_weight > 0

    def departures(self) -> list[str]:
        """How this differs from the SHADE paper and its authors' code, in words."""
        paper = asdict(PRESETS["paper"])
        settings = [
            f"{name} {value} (paper: {paper[name]})"
            for name, value in asdict(self).items()
            if name not in ("seed", "photo_share") and value != paper[name]
        ]
        return [*settings, *STANDING_DEPARTURES]

    def note(self) -> str:
        """What the model is. A run with SHADE also says how far it is from the paper's."""
        if self.is_frozen:
            return f"{self.model}, at a short side of {self.short_side}."
        summary = f"{self.model}, {self.steps} steps, {'with' if self.uses_shade else 'without'} SHADE."
        return f"{summary} Departures from the paper: {'; '.join(self.departures())}." if self.uses_shade else summary


STEP_SETTINGS = tuple(
    each.name for each in fields(Recipe) if each.name not in ("model", "weights", "short_side", "seed")
)
PRESETS = {
    "accurate": Recipe(model=MODELS[0], short_side=560),
    "quick": Recipe(),
    "paper": Recipe(
        model="deeplabv3plus-resnet50",
        steps=40_000,
        crop_size=768,
        short_side=0,
        optimizer="sgd",
        learning_rate=0.01,
        keep_statistics=False,
        scale_range=2.0,
        blur_share=1.0,
        decoder="full",
        balance=0.0,
        **WITH_SHADE,
    ),
}
