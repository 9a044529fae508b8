"""The real ComfyUI, imported into this process, with the pack loaded as ComfyUI loads it."""

import importlib
import importlib.util
import os
import site
import sys
from pathlib import Path

from astad_core.server.install import cached_comfyui

ROOT = Path(__file__).resolve().parents[2]
PACK = "astad_pack"  # `nodes` is ComfyUI's own module, so ours needs a parent.


def import_comfyui(cpu=True):
    """The first call decides the device."""
    if "comfy.cli_args" in sys.modules:
        return
    if not (folder := os.environ.get("ASTAD_TEST_COMFYUI")):  # One whose packages are installed already
        folder, python = cached_comfyui()
        for packages in site.getsitepackages([str(python.parents[1])]):
            site.addsitedir(packages)
    sys.path.insert(0, str(folder))
    from comfy.cli_args import args

    args.cpu, args.use_pytorch_cross_attention = cpu, True


def pack_module(name):
    import_comfyui()
    if PACK not in sys.modules:
        spec = importlib.util.spec_from_file_location(PACK, ROOT / "__init__.py")
        sys.modules[PACK] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[PACK])
    return importlib.import_module(f"{PACK}.{name}")


def run_node(path, **inputs):
    """Execute the node `module.Class` as ComfyUI would, with its widgets' defaults. Returns its outputs by name."""
    import torch

    module, _, name = path.rpartition(".")
    node = getattr(pack_module(f"nodes.{module}"), name)
    schema = node.define_schema()
    widgets = (item for item in schema.inputs if hasattr(item, "default"))
    defaults = {w.id: w.default if w.default is not None else next(iter(w.options), None) for w in widgets}
    inputs = defaults | inputs
    with torch.inference_mode():
        result = node.execute(**({key: [value] for key, value in inputs.items()} if schema.is_input_list else inputs))
    return dict(zip((output.id for output in schema.outputs), result.args, strict=True))
