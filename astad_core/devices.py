"""Where to compute when ComfyUI is not there to say."""

import torch


def default_device() -> torch.device:
    """CUDA or MPS if present, otherwise the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
