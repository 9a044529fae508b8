"""The prior under ComfyUI's memory management."""

import os
from functools import cache

import comfy.model_management

from ...astad_core.cache import PRIOR_CACHE, prior_cache
from ...astad_core.prior.cached import CachedPrior
from .models import ManagedEncoder


def managed_prior() -> CachedPrior:
    """Its encoders stay on the device for as long as it lives. It keeps results only if the operator has said where."""
    managed, folder = cache(ManagedEncoder), prior_cache() if os.environ.get(PRIOR_CACHE) else None
    return CachedPrior(lambda name: managed(name).encoder, comfy.model_management.get_torch_device(), folder)
