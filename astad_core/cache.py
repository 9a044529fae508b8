"""Where the commands keep what can be made again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    import platformdirs  # ComfyUI lacks it, and its nodes keep no cache.

    return Path(os.environ.get("ASTAD_CACHE") or platformdirs.user_cache_dir("astad")).absolute()
