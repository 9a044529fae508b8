"""A real ComfyUI server, shared by the tests that talk to one."""

from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import pytest
import torch
from support import stand_ins
from support.datasets import ENCODER

from astad_core.cli.main import main
from astad_core.jobs.protocol import READABLE_KEY, WRITABLE_KEY
from astad_core.labels.classes import CITYSCAPES
from astad_core.prior.bank import build_bank, save_bank
from astad_core.prior.encoder import load_encoder
from astad_core.scenes import street_scene
from astad_core.server.client import Client
from astad_core.server.server import started_server
from astad_core.tensors import from_pixels


@dataclass
class Server:
    client: Client
    readable: Path  # Folders that its operator allowed
    writable: Path
    checkpoint: str  # A tiny random U-Net and a random text encoder, with the real VAE

    def run(self, graph):
        """The outputs by node id. A node's failure raises NodeError."""
        return self.client.wait(self.client.submit(graph))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    readable, writable = tmp_path_factory.mktemp("readable"), tmp_path_factory.mktemp("writable")
    checkpoint = stand_ins.checkpoint("tiny")
    folders = {
        READABLE_KEY: [readable],
        WRITABLE_KEY: [writable],
        "checkpoints": [checkpoint.parent],
        "custom_nodes": [Path(__file__).with_name("custom_nodes")],
    }
    # The tests must not see a real checkpoint that the demo has downloaded.
    no_downloads = patch("astad_core.server.server.checkpoint_cache", return_value=tmp_path_factory.mktemp("none"))
    with no_downloads, started_server(folders=folders) as client:
        yield Server(client, readable, writable, checkpoint.name)


@pytest.fixture(scope="session")
def bank(server):
    """A saved bank of the small encoder, which spares most tests from building one."""
    rgb, ids = street_scene(1, "day", 512, 256)
    built = build_bank(load_encoder(ENCODER), [(from_pixels(rgb), torch.from_numpy(ids))], CITYSCAPES)
    save_bank(built, server.readable / "bank.safetensors")
    return server.readable / "bank.safetensors"


@pytest.fixture
def astad(server, capsys):
    """Run a restyling command against the shared server. Returns its exit status and what it printed."""

    def run(*arguments):
        status = main([*map(str, arguments), "--server", server.client.url])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def folders(server):
    """A new folder that the server may read, and the name of one that it may write."""
    name = uuid4().hex[:8]
    (server.readable / name).mkdir()
    return server.readable / name, server.writable / name
