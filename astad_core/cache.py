"""Where the commands keep what can be made again."""

import os
from contextlib import suppress
from pathlib import Path

PRIOR_CACHE = "ASTAD_PRIOR_CACHE"  # The nodes keep banks and maps between runs only where this variable says.


def cache_folder() -> Path:
    import platformdirs  # ComfyUI lacks it.

    return Path(os.environ.get("ASTAD_CACHE") or platformdirs.user_cache_dir("astad")).absolute()


def prior_cache() -> Path:
    return Path(os.environ.get(PRIOR_CACHE) or cache_folder() / "prior").absolute()


def keep_newest(folder: Path, pattern: str, count: int) -> None:
    """Delete all but the `count` files that were touched last."""
    with suppress(OSError):  # Another process may be doing the same.
        for path in sorted(folder.glob(pattern), key=lambda path: path.stat().st_mtime_ns)[:-count]:
            path.unlink()
