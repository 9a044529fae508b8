"""The pack in ComfyUI's real front end. Screenshots land in pytest's temporary folder."""

import pytest
from playwright.sync_api import expect
from support.datasets import write_dataset, write_photos
from support.page import CHROMIUM, opened_page

from astad_core.images import png_bytes
from astad_core.scenes import street_scene


@pytest.fixture(scope="module")
def opened(server):
    """The page, with the files that the templates' notes ask for."""
    if not CHROMIUM:
        pytest.skip("needs Chromium or Chrome on the PATH")
    expect.set_options(timeout=120_000)
    rgb, ids = street_scene(1, "day", 256, 128)
    ids[-1] = 255  # One unlabelled row, for the legend
    for name in ("dataset", "real", "restyled"):
        write_dataset(server.readable / name, ["a", "b"])
    write_photos(server.readable / "page-photos", "dusk")
    files = {"frame.png": png_bytes(rgb), "labels.png": png_bytes(ids)}
    with opened_page(server.client, server.checkpoint, files) as page:
        yield page


@pytest.fixture
def page(opened):
    opened.look()
    opened.errors.clear()
    yield opened
    assert opened.errors == []


@pytest.fixture(params=["classic", "nodes-2"])
def either_page(page, request):
    """The classic canvas in the dark theme, then Nodes 2.0 in the light one."""
    if request.param == "nodes-2":
        page.look(nodes_2=True, theme="light")
    return page
