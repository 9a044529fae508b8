"""The templates, and the help beside them."""

import base64
import itertools

import pytest

from astad_core.jobs.graph import set_inputs
from astad_core.server.pack import PACK
from astad_core.server.workflows import shipped_workflow

TEMPLATES = sorted(path.stem for path in (PACK / "workflows").glob("*.json"))
BOXES = """() => app.rootGraph.nodes.map(({ id, type, pos: [x, y], size: [w, h] }) => {
  const drawn = document.querySelector(`[data-node-id="${id}"]`);
  return { type, x, y: y - 30, w: drawn?.offsetWidth ?? w, h: drawn?.offsetHeight ?? h + 30 };
})"""
DROP = """async (encoded) => {
  const dataTransfer = new DataTransfer();
  const bytes = Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0));
  dataTransfer.items.add(new File([bytes], "out.png", { type: "image/png" }));
  app.canvas.canvas.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def essentials(graph):
    return {key: (node["class_type"], node["inputs"]) for key, node in graph.items()}


def overlap(a, b):
    return all(a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in (("x", "w"), ("y", "h")))


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_equals_its_api_twin_runs_and_is_readable_in_both_renderings(page, name, tmp_path):
    page.load(page.template(name))
    twin = page.with_checkpoint(shipped_workflow(name))
    set_inputs(twin, "ASTADSaveDataset", whole_dataset=True)
    assert essentials(page.prompt()) == essentials(twin)
    assert page.tab.evaluate("() => app.canvas.ds.scale >= 0.7 && !app.canvas.low_quality")
    if name != "1-first-run":  # That one must run exactly as it is dropped in.
        page.make_quick(name)
    page.run()
    for nodes_2 in (False, True):
        page.look(nodes_2)
        page.tab.wait_for_load_state("networkidle")
        page.tab.screenshot(path=tmp_path / f"{name}-{nodes_2}.png")
        boxes = page.tab.evaluate(BOXES)
        assert [(a["type"], b["type"]) for a, b in itertools.combinations(boxes, 2) if overlap(a, b)] == []


def test_a_workflow_survives_saving_and_an_output_picture_brings_it_back(page, server):
    page.open("color")
    page.set("ASTADColorTransfer", strength=0.65, class_strengths="sky: 0.5")
    edited, saved = page.prompt(), page.saved()
    page.run()
    output = page.tab.evaluate("() => app.nodeOutputs[app.rootGraph.findNodesByType('SaveImage')[0].id].images[0]")

    page.load(page.template("1-first-run"))
    page.load(saved)
    assert page.prompt() == edited

    page.load(page.template("1-first-run"))
    page.tab.evaluate(DROP, base64.b64encode(server.client.download(output)).decode())
    page.tab.wait_for_function("() => app.rootGraph.findNodesByType('ASTADLoadLabels').length")
    assert page.prompt() == edited


def test_the_upload_buttons_saved_value_does_not_reach_a_later_widget(page):
    workflow = page.template("color")
    (loader,) = (node for node in workflow["nodes"] if node["type"] == "ASTADLoadLabels")
    loader["widgets_values"] = ["labels.png", "gta5", "", "image"]  # As the page saves version 0.1.0's node
    page.load(workflow)
    assert [page.value("ASTADLoadLabels", name) for name in ("label_format", "trust_labels")] == ["gta5", False]


def test_help_fits_its_panel(page, tmp_path):
    page.open("color")
    page.tab.evaluate("() => app.canvas.selectNode(app.rootGraph.findNodesByType('ASTADDinoPriorExtractor')[0])")
    page.tab.get_by_test_id("info-button").click()
    panel = page.tab.locator(".node-help-content", has_text="photo_labels")
    assert panel.evaluate(
        "(help) => [help, ...help.querySelectorAll('*')].every((e) => e.scrollWidth <= e.clientWidth)"
    )
    page.tab.screenshot(path=tmp_path / "help.png")
    page.errors[:] = [error for error in page.errors if not error.endswith("/en.md")]  # It tries a translation first.
