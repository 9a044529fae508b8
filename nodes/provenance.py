"""What ComfyUI knows about a workflow's nodes, from which the core works out a job's settings."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import comfy.model_management
import folder_paths
import torch

import nodes as comfy_nodes

from ..astad_core.errors import AstadError
from ..astad_core.files import file_stamp
from ..astad_core.transfer.choosing import CHOSEN_PHOTOS, choose_photos
from .loaders import photos_at
from .paths import readable_path


class UpstreamError(AstadError):
    """Another node names a file that cannot be read."""


class ComfyHost:
    """The core's `Host`."""

    def defaults(self, class_type: str) -> dict[str, Any]:
        inputs = comfy_nodes.NODE_CLASS_MAPPINGS[class_type].INPUT_TYPES()
        defaults = {}
        for name, (kind, *details) in (inputs.get("required", {}) | inputs.get("optional", {})).items():
            options = details[0] if details else {}
            choices = kind if isinstance(kind, list | tuple) else options.get("options", ())
            if "default" in options or choices:
                defaults[name] = options["default"] if "default" in options else choices[0]
        return defaults

    def files(self, class_type: str, inputs: Mapping[str, Any], name: str) -> list[Path]:
        try:
            return self._files(class_type, inputs, name)
        except AstadError as error:
            raise UpstreamError(str(error)) from error

    def _files(self, class_type: str, inputs: Mapping[str, Any], name: str) -> list[Path]:
        text = inputs[name]
        if not isinstance(text, str) or not text.strip():
            return []
        if (class_type, name) == ("ASTADLoadPhotos", "path"):
            count = inputs["max_photos"] if isinstance(inputs["max_photos"], int) else CHOSEN_PHOTOS
            return _chosen(tuple((photo, file_stamp(photo)) for photo in photos_at(text)), count)
        if (class_type, name) == ("ASTADLoadBank", "path"):
            return [readable_path(text, name)]
        if name == "image" and folder_paths.exists_annotated_filepath(text):
            return [Path(folder_paths.get_annotated_filepath(text))]
        if Path(text).suffix.lower() in folder_paths.supported_pt_extensions:
            found = (folder_paths.get_full_path(kind, text) for kind in folder_paths.folder_names_and_paths)
            return [Path(path) for path in found if path][:1]
        return []

    def device(self) -> torch.device:
        return comfy.model_management.get_torch_device()

    def precision(self) -> str:
        manager = comfy.model_management
        unet, vae = manager.unet_dtype(), manager.vae_dtype(manager.vae_device(), [torch.bfloat16, torch.float32])
        return f"{unet} with a {vae} VAE".replace("torch.", "")


@lru_cache(maxsize=4)
def _chosen(stamped_photos: tuple[tuple[Path, tuple[int, int]], ...], count: int) -> list[Path]:
    """Every chunk asks, and choosing looks at every photo."""
    return choose_photos([photo for photo, _ in stamped_photos], count)
