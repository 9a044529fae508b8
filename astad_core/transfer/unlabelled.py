"""Frames that have no label maps, such as a detector's."""

from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ..labels.classes import UNLABELLED
from ..labels.maps import Anchor, LabelMaps
from ..prior.bank import PrototypeBank
from ..prior.encoder import Encoder
from ..prior.infer import infer_prior

_labelled_anchors: WeakKeyDictionary[Anchor, tuple[PrototypeBank, Anchor]] = WeakKeyDictionary()


def with_inferred_labels(
    frames: Tensor, labels: LabelMaps, bank: PrototypeBank | None, load: Callable[[str], Encoder]
) -> LabelMaps:
    """`labels`, with the prior's for each of `frames` `[B, 3, H, W]` that has none. They are for restyling only.

    `load` gives an encoder by its name, and is called only if one is needed.
    """
    lacking = [row for row, ids in enumerate(labels.ids) if _is_unlabelled(ids)]
    if bank is None or not (lacking or any(_is_unlabelled(a.ids) for anchors in labels.anchors for a in anchors)):
        return labels
    encoder = load(bank.encoder_name)

    def labelled(anchor: Anchor) -> Anchor:
        if not _is_unlabelled(anchor.ids):
            return anchor
        if anchor not in _labelled_anchors or _labelled_anchors[anchor][0] is not bank:
            _labelled_anchors[anchor] = (
                bank,
                Anchor(anchor.frame, infer_prior(encoder, bank, anchor.frame).best),
            )
        return _labelled_anchors[anchor][1]

    ids = labels.ids.clone()
    for row in lacking:
        is_variant = row - 1 in lacking and torch.equal(frames[row], frames[row - 1])
        ids[row] = ids[row - 1] if is_variant else infer_prior(encoder, bank, frames[row]).best
    anchors = tuple({labelled(anchor): weight for anchor, weight in own.items()} for own in labels.anchors)
    return replace(
        labels, ids=ids, anchors=anchors, classes=bank.classes if len(lacking) == len(ids) else labels.classes
    )


def _is_unlabelled(ids: Tensor) -> bool:
    return bool(ids[len(ids) // 2].min() == UNLABELLED and ids.min() == UNLABELLED)  # One row clears most maps.
