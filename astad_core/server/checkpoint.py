"""The checkpoint that a workflow loads."""

from pathlib import Path

from ..errors import AstadError
from ..jobs.graph import Graph, nodes_of
from .client import Client
from .connection import ServerOptions
from .server import checkpoint_cache

LOADER = "CheckpointLoaderSimple"
DEFAULT_REPOSITORY = "Comfy-Org/stable-diffusion-v1-5-archive"
DEFAULT_CHECKPOINT = "v1-5-pruned-emaonly-fp16.safetensors"
HOW_TO_SUPPLY = "Pass an SD1.5, SD2 or SDXL file as --checkpoint FILE.safetensors. `--method color` needs none."


class NoCheckpointError(AstadError):
    pass


def attach_checkpoint(graph: Graph, client: Client, server: ServerOptions) -> None:
    """Point the graph's loaders at the chosen checkpoint, and make sure that the server has what they name."""
    for loader in nodes_of(graph, LOADER):
        inputs = graph[loader]["inputs"]
        if server.checkpoint:
            inputs["ckpt_name"] = server.checkpoint.name if isinstance(server.checkpoint, Path) else server.checkpoint
        if inputs["ckpt_name"] in client.request("GET", "/models/checkpoints").json():
            continue
        if server.url or inputs["ckpt_name"] != DEFAULT_CHECKPOINT:
            raise NoCheckpointError(f"ComfyUI has no checkpoint {inputs['ckpt_name']}. {HOW_TO_SUPPLY}")
        _download_default()


def _download_default() -> None:
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(DEFAULT_REPOSITORY, DEFAULT_CHECKPOINT, local_dir=checkpoint_cache())
    except Exception as error:  # A broken connection raises the HTTP library's own errors, which vary by version.
        raise NoCheckpointError(
            f"The SD1.5 checkpoint could not be downloaded from huggingface.co/{DEFAULT_REPOSITORY} "
            f"({type(error).__name__}). Check the connection and try again. {HOW_TO_SUPPLY}"
        ) from error
