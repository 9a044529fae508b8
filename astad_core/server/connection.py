"""Which ComfyUI to use."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from ..errors import AstadError
from .client import Client
from .server import started_server


@dataclass(frozen=True)
class ServerOptions:
    """With neither `url` nor `comfyui`, a private copy is started."""

    url: str | None = None  # Of one that is running
    comfyui: Path | None = None  # The folder of one to start
    arguments: Sequence[str] = ()  # For one that is started
    checkpoint: Path | str | None = None  # A file, or a name that the server knows

    def __post_init__(self) -> None:
        if self.checkpoint and not str(self.checkpoint).lower().endswith((".safetensors", ".sft")):
            raise AstadError(f"--checkpoint: {self.checkpoint} is not a .safetensors file. Other formats can run code.")
        if self.url and self.arguments:
            raise AstadError("--comfyui-arg cannot reach a --server that is already running. Leave one of them out.")

    def connect(self, folders: Mapping[str, Sequence[Path]] = {}) -> AbstractContextManager[Client]:
        """A server that we start may also use `folders`, which are entries for extra_model_paths.yaml."""
        if self.url:
            return Client(self.url)
        if isinstance(self.checkpoint, Path):
            folders = {**folders, "checkpoints": [self.checkpoint.parent]}
        return started_server(self.comfyui, folders, self.arguments)
