"""Kill each process in turn, or fill the disk: the finished dataset equals an uninterrupted run's, byte for byte."""

import os
import subprocess
import sys

import psutil
import pytest
import torch
from huggingface_hub.constants import HF_HOME
from support.datasets import contents, start_astad, wait_until, write_dataset, write_photos

from astad_core.cache import cache_folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and mounts")

FRAMES = 100
IN_COMFYUI = "--comfyui-arg=--disable-metadata"  # Any argument for ComfyUI makes `color` run there.
START_RAY = """
import ray, sys
print(ray.init("local", num_cpus=2, include_dashboard=False).address_info["gcs_address"], flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory, bank):
    root = tmp_path_factory.mktemp("survival")
    write_dataset(root / "source", [f"town {index % 3}/{index}" for index in range(FRAMES)])
    photos = write_photos(root / "photos", "dusk")
    return "batch", root / "source", "--reference", photos, "--bank", bank, "--method", "color", "--chunk", 2, "-o"


@pytest.fixture(scope="module")
def uninterrupted(job, tmp_path_factory):
    output = tmp_path_factory.mktemp("uninterrupted")
    finish(start_astad(*job, output))
    assert len(contents(output)) == 2 * FRAMES + 4
    return contents(output)


def finish(command):
    said, _ = command.communicate(timeout=600)
    assert command.returncode == 0, said


def written(output):
    return len(list(output.glob("images/*/*.png")))


def descendant(command, *words):
    children = psutil.Process(command.pid).children(recursive=True)
    alive = (child for child in children if child.status() != psutil.STATUS_ZOMBIE)
    return next(child for child in alive if all(word in " ".join(child.cmdline()) for word in words))


def test_killing_the_command_and_then_its_server(job, uninterrupted, tmp_path):
    """The second attempt runs in ComfyUI, as the full method would."""
    with start_astad(*job, tmp_path) as first:
        wait_until(lambda: written(tmp_path) >= 5)
        first.kill()
    done = written(tmp_path)

    second = start_astad(*job, tmp_path, IN_COMFYUI)
    wait_until(lambda: written(tmp_path) >= done + 5 or second.poll() is not None)
    assert second.poll() is None, second.stdout.read()
    descendant(second, "launch.py").kill()
    assert written(tmp_path) < FRAMES
    finish(second)
    assert contents(tmp_path) == uninterrupted


@pytest.fixture
def cluster(tmp_path_factory):
    """A Ray cluster with room for two workers, on loopback. Yields its process, address and environment."""
    pytest.importorskip("ray")
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # Without one, Ray asks the network which cloud it is on.
    environment = os.environ | {"HOME": str(home), "HF_HOME": HF_HOME, "ASTAD_CACHE": str(cache_folder())}
    environment |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    # Ray gives its workers one thread unless told, and the thread count affects rounding.
    environment["OMP_NUM_THREADS"] = str(torch.get_num_threads())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", START_RAY], env=environment, **pipes) as head:
        yield head, head.stdout.readline().strip(), environment


def test_killing_a_ray_worker(job, uninterrupted, cluster, tmp_path):
    head, address, environment = cluster
    assert address.startswith("127.0.0.1:")
    command = start_astad(*job, tmp_path, "--ray", address, "--workers", 2, IN_COMFYUI, env=environment)
    wait_until(lambda: written(tmp_path) >= 5 or command.poll() is not None)
    descendant(head, "launch.py").parent().kill()
    assert written(tmp_path) < FRAMES
    finish(command)
    assert contents(tmp_path) == uninterrupted


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_filling_the_disk(job, uninterrupted, small_disk):
    (small_disk / "ballast").write_bytes(bytes(7_500_000))
    full = start_astad(*job, small_disk / "out")
    assert "No space left" in full.communicate(timeout=600)[0]
    assert full.returncode == 1
    assert 0 < written(small_disk / "out") < FRAMES

    (small_disk / "ballast").unlink()
    finish(start_astad(*job, small_disk / "out"))
    assert contents(small_disk / "out") == uninterrupted
