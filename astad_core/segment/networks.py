"""The network that a recipe names."""

from collections.abc import Callable

import torch

from ..errors import AstadError
from .deeplab import DeepLab
from .frozen import FrozenDino
from .network import Network
from .recipe import Recipe
from .transformer import Dino, SegFormer

FAMILIES: dict[str, Callable[[Recipe, int], Network]] = {
    "frozen": FrozenDino,
    "deeplabv3plus": DeepLab,
    "segformer": SegFormer,
    "dinov2": Dino,
}


def build_network(recipe: Recipe, class_count: int) -> Network:
    """Initialised from the recipe's seed. The global generator is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        network = FAMILIES[recipe.model.partition("-")[0]](recipe, class_count)
    return network.to(memory_format=torch.channels_last)


def starting_network(recipe: Recipe, class_count: int) -> Network:
    """The same with the backbone's starting weights."""
    network = build_network(recipe, class_count)
    if recipe.weights != "random":
        source = network.pretrained if recipe.weights == "pretrained" else recipe.weights
        try:
            network.load_backbone(source)
        except Exception as error:  # The Hub, its HTTP client and the file's reader each have errors of their own.
            raise AstadError(
                f"Could not load the backbone of {recipe.model} from {source} ({error!s:.200}). Check the network, or "
                f"download {network.pretrained} from Hugging Face and set `weights` to its folder."
            ) from error
    return network
