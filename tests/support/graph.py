"""The full method's graph, executed node by node in this process on stand-in weights."""

import atexit
import gc
from functools import cache

import torch

from . import stand_ins
from .host import pack_module, run_node

PATCHES = ("patches.SemanticVotingHook", "patches.MadAttentionFilterPatch", "patches.HybridAdainPatch")
WIDTH, HEIGHT = 128, 128
MEGAPIXELS = WIDTH * HEIGHT / 1024**2

unet, vae = cache(stand_ins.load_unet), cache(stand_ins.random_vae)


def scene(seed=1, **options):
    outputs = run_node("scenes.StreetScene", **{"seed": seed, "width": WIDTH, "height": HEIGHT} | options)
    return {"frames": outputs["image"], "labels": outputs["labels"]}


def photos(*lights, **options):
    """Scenes with their true labels as the prior, all open to the vote."""
    module, items = pack_module("astad_core.transfer.photos"), []
    for index, light in enumerate(lights or ["dusk"]):
        image, labels = scene(7 + index, light=light).values()
        items.append(module.Photo(image[0].movedim(-1, 0), labels.ids[0], labels.ids[0]))
    return module.Photos(tuple(items), labels.classes, **options)


def reference(model, kind="tiny", **options):
    inputs = {"vae": vae(), "conditioning": stand_ins.conditioning(kind), "steps": 4, "megapixels": MEGAPIXELS}
    return run_node("reference.PrepareReference", model=model, **inputs | {"photos": photos()} | options)["reference"]


@cache
def tiny_reference():
    return reference(unet("tiny"))


@atexit.register
def _release_models():
    """ComfyUI's patchers cannot be finalised once the interpreter has begun to shut down."""
    for cached in (tiny_reference, unet, vae):
        cached.cache_clear()
    gc.collect()


def patched(model, patches=PATCHES, **filter_options):
    for patch in patches:
        model = run_node(patch, model=model, **filter_options if "Filter" in patch else {})["model"]
    return model


def restyle(model=None, kind="tiny", **options):
    inputs = {"vae": vae(), "positive": stand_ins.conditioning(kind)}
    inputs |= {} if {"frames", "labels"} <= options.keys() else scene()
    inputs |= {} if "reference" in options else {"reference": tiny_reference()}
    return run_node("sampler.Sampler", model=model or patched(unet(kind)), **inputs | options)


def latent(model=None, **options):
    return restyle(model, **options)["latent"]["samples"]


def row(inputs, index):
    """One frame of a batch."""
    return {"frames": inputs["frames"][[index]], "labels": inputs["labels"].rows([index])}


def is_picture(image):
    return bool(torch.isfinite(image).all() and image.min() >= 0 and image.max() <= 1 and image.std() > 0.01)
