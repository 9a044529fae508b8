"""How far restyled frames look from their sources."""

import torch
from torch import Tensor

from ..errors import AstadError
from ..labels.dataset import Dataset
from ..progress import Track, untracked
from ..tensors import from_pixels

SHORT_SIDE = 512  # The size at which the ASTAD paper works.
LONG_SIDE = 4096


@torch.inference_mode()
def lpips(source: Dataset, restyled: Dataset, device: torch.device, track: Track = untracked) -> dict[str, float]:
    """LPIPS (AlexNet) of each restyled frame from the source frame of its name. Lower is closer."""
    from torchmetrics.image import LearnedPerceptualImagePatchSimilarity
    from torchvision.transforms.v2.functional import resize

    sources = {frame.name: frame for frame in source.frames}
    if strangers := [frame.name for frame in restyled.frames if frame.name not in sources]:
        raise AstadError(f"{source.root} has no frame {strangers[0]}. Give the dataset that {restyled.root} came from.")
    try:
        metric = LearnedPerceptualImagePatchSimilarity("alex", normalize=True).to(device)
    except OSError as error:
        raise AstadError(f"LPIPS could not download torchvision's AlexNet ({error}). Check the network.") from error

    def distance(before: Tensor, after: Tensor) -> float:
        before = resize(before.to(device), [SHORT_SIDE], max_size=LONG_SIDE)
        after = resize(after.to(device), list(before.shape[1:]))
        return float(metric(before.clamp(0, 1)[None], after.clamp(0, 1)[None]))

    return {
        frame.name: distance(from_pixels(source.read(sources[frame.name])[0]), from_pixels(restyled.read(frame)[0]))
        for frame in track(restyled.frames, len(restyled))
    }
