"""Conditioning, as the reference's passes and each part of a batch need it."""

from typing import Any

from ...astad_core.errors import AstadError
from ...astad_core.transfer.sizing import resize

# These describe the frame or a part of the run, so they must not steer the photo's passes.
FRAME_KEYS = ("control", "control_apply_to_uncond", "area", "mask", "gligen", "start_percent", "end_percent")


def for_reference(conditioning: list) -> list:
    embedding, options = conditioning[0]
    return [[embedding, {key: value for key, value in options.items() if key not in FRAME_KEYS}]]


def for_frames(conditionings: list[list], rows: list[int], frame_count: int, size: tuple[int, int]) -> list[list]:
    """`conditionings` for those `rows` of a batch, with ControlNet hints stretched to the working `size` as frames are.

    Left alone, ComfyUI would crop the hints, and hand each part of the batch the first rows' hints.
    """
    copies: dict[Any, Any] = {None: None}  # Conds that share a ControlNet must still share it to run as one batch.

    def own_rows(batch: Any) -> Any:
        return batch if len(batch) == 1 else batch[[row % len(batch) for row in rows]]

    def narrowed(control: Any) -> Any:
        if control not in copies:
            if len(control.cond_hint_original) not in (1, frame_count):
                raise AstadError(
                    f"A ControlNet has {len(control.cond_hint_original)} hint images for {frame_count} frames. "
                    "Give it one, or one for each frame."
                )
            copy = copies[control] = control.copy()
            copy.cond_hint_original = resize(own_rows(control.cond_hint_original).float(), size).clamp(0, 1)
            copy.extra_concat_orig = [resize(own_rows(extra).float(), size) for extra in control.extra_concat_orig]
            copy.set_previous_controlnet(narrowed(control.previous_controlnet))
        return copies[control]

    def entry(embedding: Any, options: dict[str, Any]) -> list:
        if "area" in options or options.get("set_area_to_bounds"):
            raise AstadError("ASTAD cannot use area conditioning, which crops the frame. Use a mask instead.")
        options = options | {key: own_rows(options[key]) for key in ("mask",) if key in options}
        return [own_rows(embedding), options | {key: narrowed(options[key]) for key in ("control",) if key in options}]

    return [[entry(*item) for item in conditioning] for conditioning in conditionings]
