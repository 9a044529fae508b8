"""Where to compute when ComfyUI is not there to say."""

import torch


def default_device() -> torch.device:
    """CUDA or MPS if present, otherwise the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def has_cpu_bfloat16(device: torch.device) -> bool:
    """Whether this is a processor with instructions for it. Emulating them is many times slower than float32."""
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def prior_precision(device: torch.device) -> str:
    """The one that DINOv2 computes in there. Another changes a few pixels of a map."""
    return "bfloat16" if has_cpu_bfloat16(device) else "float32"
