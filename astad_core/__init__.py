"""Class-wise restyling of labelled frames (ASTAD) and segmenter training (SHADE), in plain PyTorch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import AstadError as AstadError
    from .restyle import Restyle as Restyle

_MODULES = {"AstadError": ".errors", "Restyle": ".restyle"}


def __getattr__(name: str) -> Any:
    """These load on first use, so that a command which needs no PyTorch starts without it."""
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(_MODULES[name], __name__), name)
