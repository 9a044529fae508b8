"""Versioned safetensors files with a JSON header. Nothing is pickled."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from .errors import AstadError
from .files import atomic_path


@dataclass(frozen=True)
class TensorFile:
    """One kind of file. It is written at `version`, and read at that or any earlier one."""

    kind: str
    version: int
    remedy: str  # What to do about a file that cannot be used
    header_key: str = "astad"

    def save(self, path: Path, tensors: Mapping[str, Tensor], details: Mapping[str, Any]) -> None:
        """Write atomically. The same content gives the same bytes."""
        header = json.dumps({"kind": self.kind, "version": self.version, **details})
        with atomic_path(path) as scratch:  # One metadata entry, because safetensors writes several in any order.
            scratch.write_bytes(save({k: v.cpu().contiguous() for k, v in tensors.items()}, {self.header_key: header}))

    def load(self, path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors, and the details with their `version`."""
        with self._opened(path) as (stored, details):
            # Copies, or the file would stay mapped and could not be replaced on Windows.
            return {name: stored.get_tensor(name).clone() for name in stored.keys()}, details  # noqa: SIM118

    def details(self, path: Path) -> dict[str, Any]:
        """The details alone. This reads no tensor, but it refuses a truncated file."""
        with self._opened(path) as (_, details):
            return details

    @contextmanager
    def explained(self, path: Path) -> Iterator[None]:
        """Report whatever goes wrong in making sense of the file as the file's fault."""
        try:
            yield
        except AstadError:
            raise
        except FileNotFoundError:
            raise AstadError(f"{path} does not exist.") from None
        except (OSError, SafetensorError, LookupError, TypeError, ValueError) as error:
            raise AstadError(f"{path} is not a usable {self.kind} ({error!s:.200}). {self.remedy}") from error

    @contextmanager
    def _opened(self, path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
        with self.explained(path), safe_open(path, "pt") as stored:
            details = json.loads((stored.metadata() or {}).get(self.header_key, "null"))
            if not isinstance(details, dict) or "version" not in details or details.get("kind", self.kind) != self.kind:
                raise ValueError("it holds some other tensors")
            if details["version"] > self.version:
                raise AstadError(f"{path} has version {details['version']}, which is newer than this. Update ASTAD.")
            yield stored, details
