"""A ComfyUI process of our own, on loopback."""

import json
import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..cache import PRIOR_CACHE, cache_folder, prior_cache
from .client import Client, ServerGoneError
from .install import Installation, cached_comfyui, users_comfyui
from .pack import PACK_NAME, copy_pack

START_SECONDS = 600
ASK_DEVICE = """import sys
sys.path.insert(0, sys.argv[1])
from astad_core.devices import default_device, has_cpu_bfloat16
print(default_device(), has_cpu_bfloat16(default_device()))
"""
PRECISION_ARGUMENT = re.compile(r"--(force-)?(fp|bf)\d")
# Huge pages for PyTorch. Filling a fresh full-size frame is otherwise mostly page faults.
ENVIRONMENT = {"THP_MEM_ALLOC_ENABLE": "1"}


def checkpoint_cache() -> Path:
    return cache_folder() / "checkpoints"


@contextmanager
def started_server(
    comfyui: Path | None = None, folders: Mapping[str, Sequence[Path]] = {}, arguments: Sequence[str] = ()
) -> Iterator[Client]:
    """Start the user's `comfyui`, or ours, with this pack. `folders` are entries for extra_model_paths.yaml."""
    installation = users_comfyui(comfyui) if comfyui else cached_comfyui()
    with tempfile.TemporaryDirectory(prefix="astad-", ignore_cleanup_errors=True) as scratch:
        base, port = Path(scratch), _free_port()
        copy_pack(base / "custom_nodes")
        command = _command(installation, base, port, folders, own=comfyui is not None)
        command += [*_device_arguments(installation, base, arguments), *arguments]
        log = base / "server.log"
        environment = ENVIRONMENT | {PRIOR_CACHE: str(prior_cache())} | dict(os.environ)
        with log.open("wb") as output:
            # A session of its own keeps Ctrl-C from reaching it before we have finished with it.
            process = subprocess.Popen(
                command, cwd=base, env=environment, stdout=output, stderr=output, start_new_session=True
            )
        try:
            with _connected(process, port) as client:
                yield client
        except ServerGoneError as error:
            raise ServerGoneError(f"{error} Its log ends:\n{log.read_text(errors='replace')[-2000:]}") from None
        finally:
            process.kill()
            process.wait()


def _command(
    installation: Installation, base: Path, port: int, folders: Mapping[str, Sequence[Path]], own: bool
) -> list[str]:
    checkpoint_cache().mkdir(parents=True, exist_ok=True)
    sections: dict[str, dict[str, object]] = {"cache": {"checkpoints": str(checkpoint_cache())}}
    # is_default puts these first: the user's checkpoint wins a clash of names, and our copy of the pack loads last.
    sections["job"] = {"is_default": True} | {key: "\n".join(map(str, paths)) for key, paths in folders.items()}
    if own:
        sections["own"] = {"is_default": True, "custom_nodes": str(installation.folder / "custom_nodes")}
    paths = base / "extra_model_paths.yaml"
    paths.write_text(json.dumps(sections, ensure_ascii=False), "utf-8")

    command = [installation.python, Path(__file__).with_name("launch.py"), os.getpid(), installation.folder / "main.py"]
    command += ["--listen", "127.0.0.1", "--port", port, "--base-directory", base, "--extra-model-paths-config", paths]
    # The classic cache keeps only what the current prompt uses, so memory stays flat over a dataset.
    command += ["--database-url", "sqlite:///:memory:", offline_argument(installation.folder), "--cache-classic"]
    if own:
        command += ["--models-directory", installation.folder / "models"]
        command += ["--input-directory", installation.folder / "input"]
    return list(map(str, command))


def offline_argument(comfyui: Path) -> str:
    """The argument that leaves out ComfyUI's paid online nodes. It was renamed after 0.30."""
    renamed = b'"--offline"' in (comfyui / "comfy" / "cli_args.py").read_bytes()
    return "--offline" if renamed else "--disable-api-nodes"


def _device_arguments(installation: Installation, base: Path, chosen: Sequence[str]) -> list[str]:
    """What ComfyUI needs to run well without a GPU. Its own Python is asked, since its PyTorch may not be ours."""
    pack = base / "custom_nodes" / PACK_NAME
    answer = subprocess.run([installation.python, "-c", ASK_DEVICE, pack], capture_output=True).stdout.split()
    if b"cpu" not in answer:
        return []
    half = b"True" in answer and not any(map(PRECISION_ARGUMENT.match, chosen))
    return ["--cpu", "--use-pytorch-cross-attention", *(["--bf16-unet", "--bf16-vae"] if half else [])]


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _connected(process: subprocess.Popen[bytes], port: int) -> Client:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return Client(f"http://127.0.0.1:{port}")
        except ServerGoneError:
            time.sleep(0.1)
    raise ServerGoneError("ComfyUI did not start.")
