"""Conditioning, as the reference's passes and each part of a batch need it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from ...astad_core.errors import AstadError
from ...astad_core.transfer.sizing import resize

# These describe the frame or a part of the run, so they must not steer the photo's passes.
FRAME_KEYS = ("control", "control_apply_to_uncond", "area", "mask", "gligen", "start_percent", "end_percent")


@dataclass(frozen=True)
class Guidance:
    """Prompts, masks and ControlNets for a batch of `frame_count` frames."""

    positive: list
    negative: list
    cfg: float = 1.0
    frame_count: int = 1

    def __post_init__(self) -> None:
        for _, options in self.positive + self.negative:
            if "area" in options or options.get("set_area_to_bounds"):
                raise AstadError("ASTAD cannot use area conditioning, which crops the frame. Use a mask instead.")
            for control in _controls(options):
                if len(control.cond_hint_original) not in (1, self.frame_count):
                    raise AstadError(
                        f"A ControlNet has {len(control.cond_hint_original)} hint images for {self.frame_count} "
                        "frames. Give it one, or one for each frame."
                    )

    @classmethod
    def for_photos(cls, conditioning: list) -> "Guidance":
        embedding, options = conditioning[0]
        prompt = [[embedding, {key: value for key, value in options.items() if key not in FRAME_KEYS}]]
        return cls(prompt, prompt)

    def for_rows(self, rows: Sequence[int], size: tuple[int, int]) -> "Guidance":
        """Left alone, ComfyUI would crop ControlNet's hints, and give each part of the batch the first rows' hints."""
        part = _BatchPart(rows, size)
        positive, negative = ([part.cond(*cond) for cond in side] for side in (self.positive, self.negative))
        return replace(self, positive=positive, negative=negative, frame_count=len(rows))

    def alike(self, row: int, other: int) -> bool:
        """Whether two frames of the batch are guided the same."""
        return all(torch.equal(batch[row % len(batch)], batch[other % len(batch)]) for batch in self._by_frame())

    def _by_frame(self) -> Iterator[Tensor]:
        for embedding, options in self.positive + self.negative:
            yield embedding
            if "mask" in options:
                yield options["mask"]
            for control in _controls(options):
                yield from (control.cond_hint_original, *control.extra_concat_orig)


def _controls(options: dict[str, Any]) -> Iterator[Any]:
    control = options.get("control")
    while control is not None:
        yield control
        control = control.previous_controlnet


@dataclass
class _BatchPart:
    """Some `rows` of a batch, at the working `size`."""

    rows: Sequence[int]
    size: tuple[int, int]
    _copies: dict[Any, Any] = field(default_factory=dict)  # Conds run as one batch only if they share a ControlNet.

    def cond(self, embedding: Tensor, options: dict[str, Any]) -> list:
        options = dict(options)
        if "mask" in options:
            options["mask"] = self._own(options["mask"])
        if "control" in options:
            options["control"] = self._control(options["control"])
        return [self._own(embedding), options]

    def _control(self, control: Any) -> Any:
        if control is not None and control not in self._copies:
            copy = self._copies[control] = control.copy()
            copy.cond_hint_original = self._stretched(control.cond_hint_original)
            copy.extra_concat_orig = list(map(self._stretched, control.extra_concat_orig))
            copy.set_previous_controlnet(self._control(control.previous_controlnet))
        return self._copies.get(control)

    def _stretched(self, hints: Tensor) -> Tensor:
        # Some hints mark pixels with values outside 0..1.
        return resize(self._own(hints).float(), self.size).clamp(hints.min(), hints.max())

    def _own(self, batch: Tensor) -> Tensor:
        return batch if len(batch) == 1 else batch[[row % len(batch) for row in self.rows]]
