"""Fitting a batch of frames into the device's memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import comfy.model_management
from comfy.model_patcher import ModelPatcher

from ...astad_core.errors import AstadError
from ...astad_core.transfer.diffusion.attention.rows import ACCELERATOR_CHUNK_BYTES

MAX_BATCH = 8  # Enough to fill the largest GPUs at half a megapixel


class OutOfMemoryError(AstadError):
    pass


@contextmanager
def explained_out_of_memory() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # Only CUDA has an exception class for it.
        said_so = "out of memory" in str(error) or "can't allocate memory" in str(error)
        if not (said_so or comfy.model_management.is_oom(error)):
            raise
        raise OutOfMemoryError(
            "Out of memory with a single picture. Lower megapixels on ASTAD Reference, or start ComfyUI with --lowvram."
        ) from None


def frames_per_pass(model: ModelPatcher, megapixels: float) -> int:
    """A first guess. A CPU gains nothing from batches."""
    if comfy.model_management.is_device_cpu(model.load_device):
        return 1
    # Total memory, not free memory, so that a resumed dataset is batched and rounded as before.
    room = comfy.model_management.get_total_memory(model.load_device) - model.model_size() - 4 * ACCELERATOR_CHUNK_BYTES
    per_frame = model.memory_required([4, 4, round(128 * megapixels), 128])
    return max(1, min(MAX_BATCH, int(room // per_frame)))


def in_batches(rows: list[int], size: int, work: Callable[[list[int]], None]) -> None:
    """Do `work` on `size` of the `rows` at a time, halving that whenever memory runs out."""
    while rows:
        try:
            with explained_out_of_memory():
                work(rows[:size])
            rows = rows[size:]
        except OutOfMemoryError:
            if (size := min(size, len(rows)) // 2) == 0:
                raise
            comfy.model_management.soft_empty_cache()
