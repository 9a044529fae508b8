"""How much of the restyled picture each class takes."""

import re
from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import AstadError
from ..labels.classes import UNLABELLED, ClassSet, plain_name

# Their meaning lies in their colour or in a few pixels, and the prior finds them least reliably.
LEGIBLE = ("traffic light", "traffic sign", "person", "rider")
PROTECTED = (*LEGIBLE, "pole")
LEGIBLE_GAIN = 0.4  # However dark the frame gets, they keep this much of their brightness.
LIGHT_ONLY = "light"


@dataclass(frozen=True)
class Strength:
    """`overall` scales every class's strength. `by_class` is text such as `sky: 0.5, car: light, person: 1`.

    A class set to `light` keeps its own paint and detail, and only follows the scene's light. The PROTECTED
    classes are `light` unless they are listed.
    """

    overall: float = 1.0
    by_class: str = ""

    def amounts(self, classes: ClassSet) -> Tensor:
        """How much `[256, 1]` of its change each id takes."""
        amounts = torch.full((UNLABELLED + 1, 1), float(self.overall))
        for class_id, value in self.parse(classes).items():
            amounts[class_id] *= 1 if value is None else value
        return amounts

    def parse(self, classes: ClassSet) -> dict[int, float | None]:
        """The strengths by class id, with None for `light`."""
        ids = {plain_name(name): class_id for class_id, name in enumerate(classes.names)}
        strengths: dict[int, float | None] = {ids[name]: None for name in PROTECTED if name in ids}
        # A comma between digits is a decimal comma, not a separator.
        for entry in filter(str.strip, re.split(r"[;\n]|(?<!\d),|,(?!\d)", self.by_class)):
            match = re.fullmatch(rf"(.+?)[:=]\s*({LIGHT_ONLY}|\d*[.,]?\d+)", entry.strip().lower())
            if not match:
                raise AstadError(f"class_strengths: cannot read {entry.strip()!r}. Write 'sky: 0.5' or 'car: light'.")
            name, text = plain_name(match[1]), match[2]
            if name not in ids:
                raise AstadError(f"class_strengths: there is no class {name!r}. Use one of: {', '.join(ids)}.")
            value = None if text == LIGHT_ONLY else float(text.replace(",", "."))
            if value is not None and value > 1:
                raise AstadError(f"class_strengths: {name} is {text}, but a strength lies between 0 and 1.")
            strengths[ids[name]] = value
        return strengths


FULL_STRENGTH = Strength()


def legible_classes(classes: ClassSet) -> set[int]:
    return {class_id for class_id, name in enumerate(classes.names) if plain_name(name) in LEGIBLE}
