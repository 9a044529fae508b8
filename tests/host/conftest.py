"""A real ComfyUI server, shared by the tests that talk to one."""

from dataclasses import dataclass
from pathlib import Path

import pytest
from support import stand_ins

from astad_core.batch.protocol import READABLE_KEY, WRITABLE_KEY
from astad_core.cli.comfy.client import Client
from astad_core.cli.comfy.server import started_server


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
    with started_server(folders=folders) as client:
        yield Server(client, readable, writable, checkpoint.name)
