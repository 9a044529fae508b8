"""Generated scenes as the core's tensors, with their true labels standing in for the prior."""

import numpy as np
import torch

from astad_core.labels.classes import CITYSCAPES, UNLABELLED
from astad_core.labels.maps import LabelMaps
from astad_core.scenes import street_scene
from astad_core.tensors import from_pixels
from astad_core.transfer.photos import Photo, Photos

CLASS = {name: index for index, name in enumerate(CITYSCAPES.names)}


def frames_and_labels(*seeds, light="day", width=512, height=256):
    pictures, ids = zip(*(street_scene(seed, light, width, height) for seed in seeds), strict=True)
    names = tuple(f"scene-{seed}" for seed in seeds)
    return from_pixels(np.stack(pictures)), LabelMaps(torch.from_numpy(np.stack(ids)), CITYSCAPES, names)


def photo(seed, light, **size):
    frames, labels = frames_and_labels(seed, light=light, **size)
    return Photo(frames[0], labels.ids[0], torch.full_like(labels.ids[0], UNLABELLED))


def photos(*lights, **options):
    return Photos(tuple(photo(7 + index, light) for index, light in enumerate(lights)), CITYSCAPES, **options)


def class_mean(image, ids, name):
    return image[:, ids == CLASS[name]].mean(1)


def near(mask, reach):
    """The pixels of `[H, W]` within `reach` of the mask."""
    return torch.nn.functional.max_pool2d(mask[None].float(), 2 * reach + 1, 1, reach)[0].bool()
