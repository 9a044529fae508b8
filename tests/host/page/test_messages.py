"""Refusals and hints, on the node that they concern."""

from playwright.sync_api import expect

POINT = """([type, side, name]) => {
  const [node] = app.rootGraph.findNodesByType(type);
  const at = side === "out" ? node.getOutputPos(node.findOutputSlot(name)) : node.getInputPos(node.findInputSlot(name));
  return app.canvasPosToClientPos(at);
}"""


def test_a_refusal_shows_its_reason_on_its_node_until_the_next_run(either_page, tmp_path):
    page = either_page
    page.open("color")
    page.set("ASTADLoadLabels", table="<b>none.csv")
    page.press_run()
    notice = page.tab.locator(".astad-notice")
    notice.wait_for()
    assert notice.locator("b").all_inner_texts() == ["ASTAD Load Labels"]
    assert "<b>none.csv" in notice.inner_text()
    assert "table" in notice.inner_text()
    page.tab.screenshot(path=tmp_path / "refusal.png")
    page.set("ASTADLoadLabels", table="")
    page.run()
    expect(notice).to_have_count(0)


def test_a_mask_dragged_to_labels_leads_to_the_label_loader(either_page, tmp_path):
    page = either_page
    page.open("color")
    page.tab.evaluate("() => app.rootGraph.remove(app.rootGraph.findNodesByType('ASTADLoadLabels')[0])")
    page.set("LoadImage", image="labels.png")
    page.settle()
    page.tab.mouse.move(*page.tab.evaluate(POINT, ["LoadImage", "out", "MASK"]))
    page.tab.mouse.down()
    page.tab.mouse.move(*page.tab.evaluate(POINT, ["ASTADColorTransfer", "in", "labels"]), steps=4)
    page.tab.mouse.up()
    page.tab.screenshot(path=tmp_path / "hint.png")
    page.tab.get_by_text("Add ASTAD Load Labels").click()
    loader = page.prompt()[page.value("ASTADColorTransfer", "labels")[0]]
    assert (loader["class_type"], loader["inputs"]["image"]) == ("ASTADLoadLabels", "labels.png")
