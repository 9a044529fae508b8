"""A trained network with its classes: labelling images, saving and loading."""

from dataclasses import asdict, dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import AstadError
from ..labels.classes import ClassSet
from ..storage import TensorFile
from .extra import require_train_extra
from .networks import Network, build_network, network_input
from .recipe import Recipe

SEGMENTER_FILE = TensorFile("segmenter", 1, "Choose a file that training wrote, or delete it and train again.")
MAX_WORKING_PIXELS = 2048 * 2048
LOGIT_BUDGET = 2**26  # Values held at once while logits are enlarged to the image's size.


def network_size(size: tuple[int, int], short_side: int) -> tuple[int, int]:
    """The size at which a network sees an image. Its sides keep their order and ratio."""
    scale = short_side / min(size) if short_side else 1.0
    scale = min(scale, (max(MAX_WORKING_PIXELS, 2 * short_side**2) / (size[0] * size[1])) ** 0.5)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


@dataclass(frozen=True)
class Segmenter:
    network: Network
    recipe: Recipe
    classes: ClassSet

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @torch.inference_mode()
    def segment(self, image: Tensor) -> Tensor:
        """Class ids `[H, W]` of an image `[3, H, W]` in 0..1, on the network's device."""
        size = image.shape[1], image.shape[2]
        image = image[None].to(self.device, torch.float32)
        image = F.interpolate(image, network_size(size, self.recipe.short_side), mode="bilinear", antialias=True)
        logits = self.network.decode(self.network.encode(network_input(image, self.network.stride)))
        best = logits.new_full(size, -torch.inf)
        ids = torch.zeros_like(best, dtype=torch.uint8)
        group_size = max(1, LOGIT_BUDGET // best.numel())
        for index, group in enumerate(logits.split(group_size, dim=1)):
            score, winner = F.interpolate(group, size, mode="bilinear")[0].max(0)
            ids = torch.where(score > best, (winner + index * group_size).byte(), ids)
            best = torch.maximum(best, score)
        return ids

    def save(self, path: Path) -> None:
        details = {"recipe": asdict(self.recipe), "classes": self.classes.to_dict()}
        SEGMENTER_FILE.save(path, self.network.state_dict(), details)


def load_segmenter(path: Path) -> Segmenter:
    """Load onto the CPU, with no download."""
    require_train_extra()
    weights, details = SEGMENTER_FILE.load(path)
    try:
        recipe, classes = Recipe(**details["recipe"]), ClassSet.from_dict(details["classes"])
        network = build_network(recipe, len(classes))
        network.load_state_dict(weights)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise AstadError(f"{path} does not hold the network that it names ({error!s:.200}). Train it again.") from error
    return Segmenter(network.eval(), recipe, classes)
