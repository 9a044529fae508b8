"""Checks that labels go with a picture, and with other labels."""

from collections.abc import Sequence

from ..errors import AstadError
from .classes import ClassSet


class SizeMismatchError(AstadError):
    """A picture and its labels differ in size."""


def require_same_size(
    picture_size: Sequence[int], label_size: Sequence[int], picture: object = "The frame", labels: object = None
) -> None:
    """The sizes are (height, width). `picture` and `labels` name the two in the message."""
    if tuple(picture_size) != tuple(label_size):
        named = f"its labels ({labels})" if labels else "its labels"
        raise SizeMismatchError(
            f"{picture} is {picture_size[1]}×{picture_size[0]} but {named} are {label_size[1]}×{label_size[0]}. "
            "Use the labels that belong to this picture, and resize neither."
        )


def require_same_classes(expected: ClassSet, found: ClassSet, expected_in: object, found_in: object) -> None:
    """`expected_in` and `found_in` name where the two sets of classes come from."""
    if expected.names != found.names:
        raise AstadError(
            f"The classes of {found_in} ({', '.join(found.names)}) are not those of {expected_in} "
            f"({', '.join(expected.names)}). Read both with a table of the same classes, in the same order."
        )
