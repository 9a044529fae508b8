"""The state of a run between steps, and the step itself."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ..images import Pixels
from ..labels.classes import ClassSet
from ..seeds import named_seed
from ..shade.basis import farthest_points
from ..shade.hallucination import dirichlet_weights, styles_of
from .crops import Crops
from .loading import read_ahead
from .network import Network, as_images, network_input, send
from .objective import Objective
from .processes import mean_over_processes, share_batch_norm
from .recipe import Recipe
from .runs import STATE_FILE

if TYPE_CHECKING:
    from accelerate import Accelerator

DECAY_POWER = 0.9
SOURCES = ("frames", "photos")


def make_optimizer(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    """Each group's "share" is its part of the learning rate."""
    backbone = list(network.backbone.parameters())
    head = [value for name, value in network.named_parameters() if not name.startswith("backbone.")]
    if recipe.optimizer == "sgd":
        return torch.optim.SGD([{"params": backbone + head, "share": 1.0}], momentum=0.9, weight_decay=5e-4)
    groups = [{"params": backbone, "share": network.backbone_rate}, {"params": head, "share": 1.0}]
    return torch.optim.AdamW(groups, weight_decay=0.01, fused=head[0].device.type != "mps")


class Trainer:
    def __init__(self, network: Network, crops: Crops, classes: ClassSet, accelerator: "Accelerator") -> None:
        self.network, self.crops, self.accelerator = network, crops, accelerator
        self.recipe = recipe = crops.recipe
        objective = Objective(network, recipe, classes).to(accelerator.device)
        self._unwrapped = objective
        objective.balance(crops.class_frequencies())
        if accelerator.num_processes > 1:
            share_batch_norm(network, accelerator.device)
        self.objective, self.optimizer = accelerator.prepare(objective, make_optimizer(network, recipe))
        self.rows = recipe.batch_size // accelerator.num_processes
        self.own_rows = slice(accelerator.process_index * self.rows, (accelerator.process_index + 1) * self.rows)
        self.done = 0
        self.basis = torch.empty(0, 0)  # [at most C, 2C]
        self.history: list[dict[str, float]] = []

    def step(self, rgb: Pixels, ids: Pixels) -> Tensor:
        """Learn from this process's part of a batch. Returns the loss's terms `[4]`."""
        recipe, styles = self.recipe, None
        if recipe.hallucination:
            mixes = dirichlet_weights(recipe.batch_size, len(self.basis), named_seed(recipe.seed, f"mix/{self.done}"))
            styles = send(mixes[self.own_rows] @ self.basis, self.accelerator.device)
        for group in self.optimizer.param_groups:
            group["lr"] = group["share"] * recipe.learning_rate * (1 - self.done / recipe.steps) ** DECAY_POWER
        terms = self.objective(rgb, ids, styles)
        self.accelerator.backward(terms.sum())
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.done += 1
        return terms.detach()

    def basis_is_due(self) -> bool:
        """At the start, and at the first step after every `basis_epochs` epochs."""
        seen, period = self.done * self.recipe.batch_size, len(self.crops.frames) * self.recipe.basis_epochs
        return self.recipe.hallucination and seen % period < self.recipe.batch_size

    @torch.no_grad()
    def select_basis(self, on_batch: Callable[[], None]) -> None:
        """Choose the C farthest styles among one crop of every frame, as the first layer now sees them."""
        frame_count, device = len(self.crops.frames), self.accelerator.device
        own = slice(self.accelerator.process_index, None, self.accelerator.num_processes)
        layer = self.network.first_layer().eval()
        channels = len(layer.get_parameter("0.weight"))
        found = [torch.empty(0, 2 * channels, device=device)]
        indices = range(frame_count)[own]
        groups = [indices[start : start + self.rows] for start in range(0, len(indices), self.rows)]
        for rgb in read_ahead(partial(self.crops.styles_sample, step=self.done), groups, device):
            found.append(styles_of(layer(network_input(as_images(rgb, device), self.network.stride))))
            on_batch()
        layer.train(not self.recipe.keep_statistics)
        styles = torch.zeros(frame_count, 2 * channels, device=device)
        styles[own] = torch.cat(found) * self.accelerator.num_processes
        styles = mean_over_processes(styles).cpu()
        self.basis = styles[farthest_points(styles, channels)]

    def save(self, path: Path) -> None:
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        for name, parameter in self.network.named_parameters():
            tensors |= {f"optimizer/{name}/{slot}": v for slot, v in self.optimizer.state.get(parameter, {}).items()}
        tensors |= {f"shares/{name}": torch.from_numpy(getattr(self.crops, name).shares) for name in SOURCES}
        scaler = self.accelerator.scaler
        details = {"done": self.done, "history": self.history, "scaler": scaler.state_dict() if scaler else None}
        STATE_FILE.save(path, {**tensors, "basis": self.basis}, details)

    def restore(self, path: Path) -> None:
        tensors, details = STATE_FILE.load(path)
        self.network.load_state_dict({name: tensors[f"network/{name}"] for name in self.network.state_dict()})
        for key, value in tensors.items():
            if key.startswith("optimizer/"):
                _, name, slot = key.split("/")
                parameter = self.network.get_parameter(name)
                # A fused optimiser needs its moments laid out like the parameter, which is channels last.
                like = torch.empty_like(parameter if value.ndim else value, device=parameter.device)
                self.optimizer.state[parameter][slot] = like.copy_(value)
        if details["version"] > 1:  # Earlier runs draw no crop by class.
            for name in SOURCES:
                getattr(self.crops, name).shares = tensors[f"shares/{name}"].numpy()
            self._unwrapped.balance(self.crops.class_frequencies())
        self.done, self.history, self.basis = details["done"], details["history"], tensors["basis"].clone()
        if self.accelerator.scaler and details["scaler"]:
            self.accelerator.scaler.load_state_dict(details["scaler"])
