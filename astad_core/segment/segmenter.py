"""A trained network with its classes: labelling images, saving and loading."""

from dataclasses import asdict, dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import AstadError
from ..labels.classes import UNLABELLED, ClassSet
from ..prior.edges import best_class, bilinear_maps
from ..prior.on_cpu import quickest_on
from ..storage import TensorFile
from .extra import require_train_extra
from .network import Network, network_input
from .networks import build_network
from .recipe import Recipe
from .runs import checkpoint_in
from .sizes import network_size

SEGMENTER_FILE = TensorFile("segmenter", 2, "Choose a file that training wrote, or delete it and train again.")


@dataclass(frozen=True)
class Segmenter:
    network: Network
    recipe: Recipe
    classes: ClassSet

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @torch.inference_mode()
    def segment(self, image: Tensor, bfloat16: bool = False, only_certain: bool = False) -> Tensor:
        """Class ids `[H, W]` of an image `[3, H, W]` in 0..1, on the network's device.

        With `bfloat16` the backbone runs in that. With `only_certain`, doubtful pixels are unlabelled.
        """
        size = image.shape[1], image.shape[2]
        image = image[None].to(self.device, torch.float32)
        image = F.interpolate(image, network_size(size, self.recipe.short_side), mode="bilinear", antialias=True)
        pixels = network_input(image, self.network.stride)
        with quickest_on(self.device, bfloat16):
            features = self.network.encode(pixels)
        logits = self.network.decode([maps.float() for maps in features])
        ids = best_class(torch.arange(logits.shape[1]), bilinear_maps(logits[0].contiguous(), size))[0]
        if only_certain and len(self.classes) > 1:
            lead = F.interpolate(-logits.topk(2, dim=1).values.diff(dim=1), size, mode="bilinear")[0, 0]
            ids = ids.masked_fill(lead < self.network.certain_lead, UNLABELLED)
        return ids

    def save(self, path: Path) -> None:
        details = {"recipe": asdict(self.recipe), "classes": self.classes.to_dict()}
        SEGMENTER_FILE.save(path, self.network.state_dict(), details)


def load_segmenter(path: Path | str) -> Segmenter:
    """Load a run's folder or its checkpoint onto the CPU, with no download."""
    require_train_extra()
    path = checkpoint_in(Path(path))
    weights, details = SEGMENTER_FILE.load(path)
    try:
        recipe, classes = Recipe.from_stored(details["recipe"]), ClassSet.from_dict(details["classes"])
        network = build_network(recipe, len(classes))
        network.load_state_dict(weights)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise AstadError(f"{path} does not hold the network that it names ({error!s:.200}). Train it again.") from error
    return Segmenter(network.eval(), recipe, classes)
