"""The list of methods. The commands and `Restyle` offer whatever is in it."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from ..errors import AstadError
from .color import ColorRestyler
from .diffusion.restyler import DiffusionRestyler
from .restyler import Restyler

METHODS: dict[str, type[Restyler]] = {
    "astad": DiffusionRestyler,
    "color": ColorRestyler,
}


def option_names(method: type[Restyler]) -> set[str]:
    return {option.name for option in fields(method)}


def method_name(restyler: Restyler) -> str:
    """Its name in the list, or else its class's."""
    return next((name for name, method in METHODS.items() if type(restyler) is method), type(restyler).__name__)


def make_restyler(name: str, options: Mapping[str, Any], seed: int = 0) -> Restyler:
    """`seed` also picks each frame's photos, so a method need not take it. Any other option must be the method's."""
    if name not in METHODS:
        raise AstadError(f"{name!r} is not a method. Choose one of: {', '.join(METHODS)}.")
    known = option_names(METHODS[name])
    if unused := [option for option in options if option not in known]:
        raise AstadError(f"The {name} method has no use for `{unused[0]}`. Leave that out.")
    return METHODS[name](**({**options, "seed": seed} if "seed" in known else options))
