"""ASTAD Compare."""

import numpy as np
from playwright.sync_api import expect
from support.datasets import ENCODER

from astad_core.images import png_bytes
from astad_core.scenes import street_scene
from astad_core.server.workflows import shipped_workflow

MARKUP = "<img src=x onerror=alert(1)>"
# A restart empties the temporary folder. The load that was under way is made to finish last.
LOSE_PICTURES_DURING_A_LOAD = """async () => {
  const node = app.rootGraph.findNodesByType("ASTADCompare")[0];
  const output = app.nodeOutputs[node.id];
  const decode = window.createImageBitmap;
  window.createImageBitmap = (file) => new Promise((wake) => setTimeout(wake, 500)).then(() => decode(file));
  node.astadView.show(output);
  const earlier = node.astadView.select();
  output.astad_compare.forEach((view) => (view.ids = "gone.png"));
  app.nodeOutputs = app.nodeOutputs;
  await earlier;
  window.createImageBitmap = decode;
}"""


def test_the_slider_overlays_legend_and_hover(either_page, tmp_path):
    page = either_page
    page.open("full-method")
    page.run()
    view = page.tab.locator(".astad-compare:visible")
    stage = view.locator(".astad-stage")
    view.locator("li").first.wait_for()
    assert view.locator("li span").first.inner_text() == "unlabelled"
    assert view.locator("li b").first.inner_text().startswith("0.8% / ")  # One row of 128
    assert view.locator("li span").nth(1).inner_text() in ("road", "building")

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
    scale = page.tab.evaluate("() => app.canvas.ds.scale")
    page.tab.mouse.wheel(0, -120)
    page.tab.wait_for_function("(scale) => app.canvas.ds.scale > scale", arg=scale)


def test_names_holding_html_show_as_text_and_a_missing_class_is_marked(page):
    _, ids = street_scene(1, "day", 256, 128)
    ids = np.where(ids == 10, 1, 0).astype(np.uint8)
    page.upload(f"{MARKUP}.png", png_bytes(ids))
    page.upload("no-sky.png", png_bytes(np.zeros_like(ids)))
    page.upload("table.csv", f"id,class\n0,ground\n1,{MARKUP}\n".encode())
    graph = shipped_workflow("color")
    graph["99"] = {"class_type": "ASTADLoadLabels", "inputs": {"label_format": "auto", "image": "no-sky.png"}}
    for node in graph.values():
        if node["class_type"] == "ASTADLoadLabels":
            node["inputs"] |= {"table": "table.csv"} | ({} if node is graph["99"] else {"image": f"{MARKUP}.png"})
        elif node["class_type"] == "ASTADDinoPriorExtractor":
            node["inputs"] |= {"photo_labels": ["99", 0], "encoder": ENCODER}
        elif node["class_type"] == "ASTADLoadPhotos":
            node["inputs"]["path"] = "page-photos"
    page.tab.evaluate("(graph) => app.refreshComboInNodes().then(() => void app.loadApiJson(graph, 'markup'))", graph)
    page.run()
    view = page.tab.locator(".astad-compare", has_text=MARKUP)
    assert view.locator(".astad-warning span").text_content() == MARKUP
    assert view.get_by_label("Frame").text_content() == MARKUP
    assert page.tab.locator(".astad-note", has_text=MARKUP).count() == 1
    assert page.tab.locator("img[src=x]").count() == 0


def test_the_chosen_frame_outlasts_a_run_and_lost_pictures_are_no_error(page):
    page.open("several-references")
    page.set("ASTADStreetScene", width=192, height=96)
    page.run()
    view = page.tab.locator(".astad-compare:visible")
    view.get_by_label("Frame").select_option("scene-3")
    first = view.get_by_alt_text("after").get_attribute("src")
    page.set("ASTADColorTransfer", strength=0.5)
    page.run()
    expect(view.get_by_alt_text("after")).not_to_have_attribute("src", first)
    assert view.get_by_label("Frame").input_value() == "scene-3"

    page.tab.evaluate(LOSE_PICTURES_DURING_A_LOAD)
    expect(view.get_by_text("Run the workflow")).to_be_visible()
    page.errors[:] = [error for error in page.errors if "404" not in error]
