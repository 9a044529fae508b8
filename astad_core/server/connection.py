"""The server and the checkpoint that the options name."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ..errors import AstadError
from ..jobs.graph import Graph, nodes_of
from .client import Client
from .server import checkpoint_cache, started_server

DEFAULT_REPOSITORY = "Comfy-Org/stable-diffusion-v1-5-archive"
DEFAULT_CHECKPOINT = "v1-5-pruned-emaonly-fp16.safetensors"
HOW_TO_SUPPLY = "Pass an SD1.5, SD2 or SDXL file as --checkpoint FILE.safetensors. `--method color` needs none."


class NoCheckpointError(AstadError):
    pass


def connect(args: Namespace, folders: Mapping[str, Sequence[Path]] = {}) -> AbstractContextManager[Client]:
    """The user's server, or one of ours that may also use `folders`."""
    if args.checkpoint and not args.checkpoint.lower().endswith((".safetensors", ".sft")):
        raise AstadError(f"--checkpoint: {args.checkpoint} is not a .safetensors file. Other formats can run code.")
    if args.server:
        return Client(args.server)
    if args.checkpoint and Path(args.checkpoint).is_file():
        folders = {**folders, "checkpoints": [Path(args.checkpoint).absolute().parent]}
    return started_server(args.comfyui, folders, args.comfyui_arg)


def attach_checkpoint(graph: Graph, client: Client, args: Namespace) -> None:
    """Point the graph's loaders at `--checkpoint`, and make sure that the server has what they name."""
    for loader in nodes_of(graph, "CheckpointLoaderSimple"):
        inputs = graph[loader]["inputs"]
        if args.checkpoint:
            inputs["ckpt_name"] = Path(args.checkpoint).name if Path(args.checkpoint).is_file() else args.checkpoint
        if inputs["ckpt_name"] in client.request("GET", "/models/checkpoints").json():
            continue
        if args.server or inputs["ckpt_name"] != DEFAULT_CHECKPOINT:
            raise NoCheckpointError(f"ComfyUI has no checkpoint {inputs['ckpt_name']}. {HOW_TO_SUPPLY}")
        _download_default()


def _download_default() -> None:
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(DEFAULT_REPOSITORY, DEFAULT_CHECKPOINT, local_dir=checkpoint_cache())
    except OSError as error:
        raise NoCheckpointError(
            f"The SD1.5 checkpoint could not be downloaded from huggingface.co/{DEFAULT_REPOSITORY}. {HOW_TO_SUPPLY}"
        ) from error
