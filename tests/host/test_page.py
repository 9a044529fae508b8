"""The templates and the pack's scripts, in the real front end. Screenshots land in pytest's temporary folder."""

import base64
import itertools
import json

import numpy as np
import pytest
from support.datasets import ENCODER, write_dataset, write_photos
from support.page import CHROMIUM, opened_page

from astad_core.scenes import street_scene
from astad_core.server.connection import DEFAULT_CHECKPOINT
from astad_core.server.pack import PACK
from astad_core.server.workflows import png_bytes, shipped_workflow

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium or Chrome on the PATH")

TEMPLATES = sorted(path.stem for path in (PACK / "workflows").glob("*.json"))
MARKUP = "<img src=x onerror=alert(1)>"
BOXES = """() => app.graph.nodes.map(({ type, pos: [x, y], size: [w, h] }) => ({ type, x, y: y - 30, w, h: h + 30 }))"""
DROP = """async (encoded) => {
  const dataTransfer = new DataTransfer();
  const bytes = Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0));
  dataTransfer.items.add(new File([bytes], "out.png", { type: "image/png" }));
  app.canvas.canvas.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def upload(server, name, content):
    server.client.request("POST", "/upload/image", files={"image": (name, content)}, data={"overwrite": "true"})


@pytest.fixture(scope="module")
def opened(server):
    """The page, with the files that the templates' notes ask for."""
    rgb, ids = street_scene(1, "day", 512, 256)
    ids[-1] = 255
    for name, pixels in {"frame": rgb, "labels": ids, "photo": street_scene(2, "night", 512, 256)[0]}.items():
        upload(server, f"{name}.png", png_bytes(pixels))
    for name in ("dataset", "real", "restyled"):
        write_dataset(server.readable / name, ["a", "b"])
    write_photos(server.readable / "page-photos", "dusk")
    with opened_page(server.client) as page:
        yield page


@pytest.fixture
def page(opened):
    opened.errors.clear()
    yield opened
    assert opened.errors == []


def load_with_stand_ins(page, server, name):
    page.load(json.loads(json.dumps(page.template(name)).replace(DEFAULT_CHECKPOINT, server.checkpoint)))


def make_quick(page, name):
    page.set("ASTADDinoPriorExtractor", encoder=ENCODER)
    page.set("ASTADBuildBank", encoder=ENCODER, frames=1)
    page.set("ASTADLoadPhotos", path="page-photos")
    page.set("ASTADReference", steps=4, megapixels=0.01)
    page.set("ASTADSaveDataset", folder=name)
    page.set("ASTADTrainSegmenter", steps=2, batch_size=2, crop_size=64, short_side=64, weights="random")


def essentials(graph):
    return {key: (node["class_type"], node["inputs"]) for key, node in graph.items()}


def overlap(a, b):
    return all(a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in (("x", "w"), ("y", "h")))


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_loads_equals_its_api_twin_and_runs(page, server, name, tmp_path):
    load_with_stand_ins(page, server, name)
    twin = json.loads(json.dumps(shipped_workflow(name)).replace(DEFAULT_CHECKPOINT, server.checkpoint))
    assert essentials(page.prompt()) == essentials(twin)
    if name != "1-first-run":  # That one must run exactly as it is dropped in.
        make_quick(page, name)
    page.run()
    page.tab.wait_for_timeout(1000)
    page.tab.screenshot(path=tmp_path / f"{name}.png")
    boxes = page.tab.evaluate(BOXES)
    assert [(a["type"], b["type"]) for a, b in itertools.combinations(boxes, 2) if overlap(a, b)] == []


def test_the_slider_overlays_legend_and_hover(page, server, tmp_path):
    load_with_stand_ins(page, server, "full-method")
    make_quick(page, "")
    page.run()
    view = page.tab.locator(".astad-compare:visible")
    stage = view.locator(".astad-stage")
    view.locator("li").first.wait_for()
    assert view.locator("li span").first.inner_text() in ("road", "building")
    assert "%" in view.locator("li b").first.inner_text()

    box, pictures = stage.bounding_box(), []
    for fraction in (0.9, 0.1):
        page.tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + 0.85 * box["height"])
        page.tab.mouse.down()
        page.tab.mouse.move(box["x"] + fraction * box["width"], box["y"] + 0.85 * box["height"], steps=3)
        page.tab.mouse.up()
        assert abs(int(view.locator("input").input_value()) - 100 * fraction) < 5
        pictures.append(stage.screenshot())
    for overlay in ("ids", "alpha"):
        view.get_by_label("Overlay").select_option(overlay)
        pictures.append(stage.screenshot())
        view.screenshot(path=tmp_path / f"{overlay}.png")
    assert len(set(pictures)) == 4
    page.tab.mouse.move(box["x"] + 0.55 * box["width"], box["y"] + 0.95 * box["height"])
    assert view.locator("output").inner_text() == "road"


def test_names_holding_html_show_as_text_and_a_missing_class_is_marked(page, server):
    _, ids = street_scene(1, "day", 512, 256)
    ids = np.where(ids == 10, 1, 0).astype(np.uint8)
    upload(server, f"{MARKUP}.png", png_bytes(ids))
    upload(server, "no-sky.png", png_bytes(np.zeros_like(ids)))
    upload(server, "table.csv", f"id,class\n0,ground\n1,{MARKUP}\n".encode())
    graph = shipped_workflow("color")
    graph["99"] = {"class_type": "ASTADLoadLabels", "inputs": {"label_format": "auto", "image": "no-sky.png"}}
    for node in graph.values():
        if node["class_type"] == "ASTADLoadLabels":
            node["inputs"] |= {"table": "table.csv"} | ({} if node is graph["99"] else {"image": f"{MARKUP}.png"})
        elif node["class_type"] == "ASTADDinoPriorExtractor":
            node["inputs"] |= {"photo_labels": ["99", 0], "encoder": ENCODER}
    page.tab.evaluate("(graph) => app.refreshComboInNodes().then(() => void app.loadApiJson(graph, 'markup'))", graph)
    page.run()
    view = page.tab.locator(".astad-compare", has_text=MARKUP)
    assert view.locator(".astad-uncovered span").text_content() == MARKUP
    assert view.get_by_label("Frame").text_content() == MARKUP
    assert page.tab.locator(".astad-note", has_text=MARKUP).count() == 1
    assert page.tab.locator("img[src=x]").count() == 0


def test_a_workflow_survives_saving_and_an_output_picture_brings_it_back(page, server):
    page.load(page.template("color"))
    make_quick(page, "")
    page.set("ASTADColorTransfer", strength=0.65, class_strengths="sky: 0.5")
    edited, saved = page.prompt(), page.tab.evaluate("() => JSON.stringify(app.graph.serialize())")
    page.run()
    output = page.tab.evaluate("() => app.nodeOutputs[app.graph.findNodesByType('SaveImage')[0].id].images[0]")

    page.load(page.template("1-first-run"))
    page.load(json.loads(saved))
    assert page.prompt() == edited

    page.load(page.template("1-first-run"))
    page.tab.evaluate(DROP, base64.b64encode(server.client.download(output)).decode())
    page.tab.wait_for_function("() => app.graph.findNodesByType('ASTADLoadLabels').length")
    assert page.prompt() == edited
