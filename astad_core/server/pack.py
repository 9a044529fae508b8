"""The node pack's own files, in a checkout or in a wheel."""

import shutil
from pathlib import Path

PACK_NAME = "ComfyUI-ASTAD"
CORE = Path(__file__).parents[1]
# A wheel carries the pack inside astad_core, so that it installs no top-level `nodes`.
PACK = CORE / "pack" if (CORE / "pack").is_dir() else CORE.parent


def copy_pack(custom_nodes: Path) -> None:
    target = custom_nodes / PACK_NAME
    shutil.copytree(CORE, target / CORE.name, ignore=shutil.ignore_patterns("pack"))
    for folder in ("nodes", "js", "workflows"):
        shutil.copytree(PACK / folder, target / folder)
    shutil.copy2(PACK / "__init__.py", target)
