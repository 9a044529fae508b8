"""Versioned safetensors files with JSON details. Nothing is pickled."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..errors import AstadError
from ..files import atomic_path

VERSION = 1


def save_tensors(path: Path, kind: str, tensors: dict[str, Tensor], details: dict[str, Any]) -> None:
    header = json.dumps({"kind": kind, "version": VERSION, **details})
    with atomic_path(path) as scratch:
        scratch.write_bytes(
            save({name: value.cpu().contiguous() for name, value in tensors.items()}, {"astad": header})
        )


def load_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as stored:
            details = json.loads((stored.metadata() or {}).get("astad", "{}"))
            if not isinstance(details, dict) or details.get("kind") != kind:
                raise AstadError(f"{path} is not an ASTAD {kind}. Choose a file that training wrote.")
            if details.get("version") != VERSION:
                raise AstadError(f"{path} has version {details.get('version')}; this is {VERSION}. Update ASTAD.")
            return {name: stored.get_tensor(name) for name in stored.keys()}, details  # noqa: SIM118
    except (SafetensorError, OSError, json.JSONDecodeError) as error:
        raise AstadError(f"{path} is not a readable {kind} ({error}). Choose a file that training wrote.") from error
