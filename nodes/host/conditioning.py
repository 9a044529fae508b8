"""Conditioning, as the reference's passes and each part of a batch need it."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from ...astad_core.errors import AstadError
from ...astad_core.transfer.sizing import resize
from .denoiser import Guidance

# These describe the frame or a part of the run, so they must not steer the photo's passes.
FRAME_KEYS = ("control", "control_apply_to_uncond", "area", "mask", "gligen", "start_percent", "end_percent")


def for_reference(conditioning: list) -> list:
    embedding, options = conditioning[0]
    return [[embedding, {key: value for key, value in options.items() if key not in FRAME_KEYS}]]


@dataclass
class BatchPart:
    """Some `rows` of a batch of `frame_count` frames, at the working `size`."""

    rows: list[int]
    frame_count: int
    size: tuple[int, int]
    _controls: dict[Any, Any] = field(default_factory=dict)  # Conds run as one batch only if they share a ControlNet.

    def narrow(self, guidance: Guidance) -> Guidance:
        """Left alone, ComfyUI would crop ControlNet's hints, and give each part of the batch the first rows' hints."""
        positive, negative = ([self._cond(*cond) for cond in side] for side in (guidance.positive, guidance.negative))
        return Guidance(positive, negative, guidance.cfg)

    def _cond(self, embedding: Tensor, options: dict[str, Any]) -> list:
        if "area" in options or options.get("set_area_to_bounds"):
            raise AstadError("ASTAD cannot use area conditioning, which crops the frame. Use a mask instead.")
        options = dict(options)
        if "mask" in options:
            options["mask"] = self._own(options["mask"])
        if "control" in options:
            options["control"] = self._control(options["control"])
        return [self._own(embedding), options]

    def _control(self, control: Any) -> Any:
        if control is not None and control not in self._controls:
            if len(control.cond_hint_original) not in (1, self.frame_count):
                raise AstadError(
                    f"A ControlNet has {len(control.cond_hint_original)} hint images for {self.frame_count} frames. "
                    "Give it one, or one for each frame."
                )
            copy = self._controls[control] = control.copy()
            copy.cond_hint_original = self._stretched(control.cond_hint_original)
            copy.extra_concat_orig = list(map(self._stretched, control.extra_concat_orig))
            copy.set_previous_controlnet(self._control(control.previous_controlnet))
        return self._controls.get(control)

    def _stretched(self, hints: Tensor) -> Tensor:
        # Some hints mark pixels with values outside 0..1.
        return resize(self._own(hints).float(), self.size).clamp(hints.min(), hints.max())

    def _own(self, batch: Tensor) -> Tensor:
        return batch if len(batch) == 1 else batch[[row % len(batch) for row in self.rows]]
