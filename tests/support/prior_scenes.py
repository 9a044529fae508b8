"""Frames of flat colour that a random encoder can tell apart."""

import torch

from astad_core.images import write_png
from astad_core.labels.classes import CITYSCAPES

ROAD, VEGETATION, SKY, CAR = 0, 8, 10, 13


def block_scene(seed, height=112, width=224, bonnet=None):
    """Sky over road with a tree, as (picture, ids). `bonnet` is the id of a white strip along the bottom."""
    ids = torch.full((height, width), ROAD, dtype=torch.uint8)
    ids[: height // 2 + seed % 5] = SKY
    ids[height // 8 : height // 2, width // 8 + 3 * seed : width // 2] = VEGETATION
    picture = torch.from_numpy(CITYSCAPES.paint(ids.numpy())).permute(2, 0, 1) / 255
    if bonnet is not None:
        ids[-height // 8 :], picture[:, -height // 8 :] = bonnet, 1
    noise = torch.randn(picture.shape, generator=torch.Generator().manual_seed(seed))
    return (picture + 0.01 * noise).clamp(0, 1), ids


def write_picture(path, picture):
    write_png(path, (picture.permute(1, 2, 0) * 255).byte().numpy())


def write_dataset(root, count):
    for seed in range(count):
        picture, ids = block_scene(seed)
        write_picture(root / "images" / f"{seed}.png", picture)
        write_png(root / "labels" / f"{seed}.png", ids.numpy())
    return root
