"""Uploading photos, and correcting their labels."""

import pytest
from playwright.sync_api import expect
from support.datasets import write_photos

CORRECT = "ASTADCorrectLabels"
SKY = (0.5, 0.04)
IN_PHOTOS = """() => {
  const [view] = app.nodeOutputs[app.rootGraph.findNodesByType("ASTADCompare")[0].id].astad_compare;
  return Object.fromEntries(view.classes.map(({ name }, id) => [name, view.in_photos[id]]));
}"""
DROP_ON_LOADER = """(files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, bytes] of Object.entries(files)) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  const [x, y] = app.rootGraph.findNodesByType("ASTADLoadPhotos")[0].pos;
  const [clientX, clientY] = app.canvasPosToClientPos([x + 50, y + 10]);
  const details = { dataTransfer, clientX, clientY, bubbles: true, cancelable: true };
  for (const type of ["dragover", "drop"]) app.canvas.canvas.dispatchEvent(new DragEvent(type, details));
}"""
PRESS_AT_ONCE = """(editor, names) => {
  const nameOf = (button) => button.querySelector("img")?.alt ?? button.textContent;
  for (const name of names) [...editor.querySelectorAll("button")].find((button) => nameOf(button) === name).click();
}"""
ENTER_SUBGRAPH = """() => {
  const editors = new Set(app.rootGraph.findNodesByType("ASTADCorrectLabels"));
  const { subgraph, node } = app.rootGraph.convertToSubgraph(editors);
  app.canvas.openSubgraph(subgraph, node);
}"""


def drag(page, *points):
    """Press, move and release at fractions of the editor's picture."""
    box = page.tab.locator(".astad-editor .astad-stage:visible").bounding_box()
    for index, (x, y) in enumerate(points):
        page.tab.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if index == 0:
            page.tab.mouse.down()
    page.tab.mouse.up()


def share(editor, name):
    return float(editor.get_by_title(name, exact=True).locator("b").inner_text().strip("<%") or 0) / 100


def show_photo(editor, number):
    thumbnail = editor.get_by_role("button", name=f"photo {number}")
    thumbnail.click()
    expect(thumbnail).to_have_attribute("aria-pressed", "true")


def test_uploaded_photos_are_corrected_on_the_page_and_the_workflow_keeps_that(either_page, tmp_path):
    page = either_page
    photos = sorted(write_photos(tmp_path, "day", "dusk", "overcast").iterdir())
    page.open("color")
    page.set("ASTADLoadPhotos", path="photos")
    page.tab.locator(".astad-uploads input").set_input_files(photos)
    expect(page.tab.locator(".astad-uploads img")).to_have_count(3)
    assert page.value("ASTADLoadPhotos", "path").split() == [f"astad-photos/{photo.name}" for photo in photos]

    editor = page.tab.locator(".astad-editor:visible")
    editor.get_by_text("Label the photos").click()
    show_photo(editor, 2)
    expect(page.tab.get_by_text("Run the workflow")).to_be_visible()
    sky = share(editor, "sky")
    editor.get_by_text("fill").click()
    editor.get_by_title("train").click()
    drag(page, SKY)
    assert 0.5 * sky < share(editor, "train") == pytest.approx(sky - share(editor, "sky"), abs=0.002)
    filled = page.value(CORRECT, "corrections")

    editor.get_by_text("brush").click()
    editor.get_by_title("bus").click()
    drag(page, (0.1, 0.8), (0.9, 0.8))
    stroke = share(editor, "bus")
    assert stroke == pytest.approx(0.8 * 0.05 * 224 / 128, rel=0.15)
    editor.get_by_text("erase").click()
    drag(page, (0.5, 0.8), (0.95, 0.8))
    assert share(editor, "bus") == pytest.approx(stroke / 2, rel=0.15)
    painted = {name: share(editor, name) for name in ("train", "bus")}
    page.tab.screenshot(path=tmp_path / "editor.png")

    page.load(page.saved())
    page.tab.get_by_title("Remove day.png").click()  # The corrected photo is now the first of two.
    page.run()
    in_photos = page.tab.evaluate(IN_PHOTOS)
    assert {name: 2 * in_photos[name] for name in painted} == pytest.approx(painted, abs=0.001)
    show_photo(editor, 1)
    assert {name: share(editor, name) for name in painted} == painted

    kept = page.value(CORRECT, "corrections")
    editor.get_by_text("clear", exact=True).click()
    assert page.value(CORRECT, "corrections") == ""
    editor.get_by_text("undo").click()
    assert page.value(CORRECT, "corrections") == kept != filled


def test_buttons_pressed_while_a_photo_loads_act_on_the_photo_that_is_shown(page):
    page.open("color")
    editor = page.tab.locator(".astad-editor:visible")
    editor.get_by_text("Label the photos").click()
    show_photo(editor, 1)
    editor.get_by_text("fill").click()
    editor.get_by_title("train").click()
    drag(page, SKY)
    kept, painted = page.value(CORRECT, "corrections"), share(editor, "train")

    editor.evaluate(PRESS_AT_ONCE, ["photo 1", "clear", "undo", "clear"])
    assert (page.value(CORRECT, "corrections"), share(editor, "train")) == ("", 0)
    editor.evaluate(PRESS_AT_ONCE, ["undo"])
    assert (page.value(CORRECT, "corrections"), share(editor, "train")) == (kept, painted)
    editor.evaluate(PRESS_AT_ONCE, ["undo", "undo", "undo"])
    assert page.value(CORRECT, "corrections") == ""


def test_of_files_dropped_on_the_node_photos_are_added_and_the_rest_are_named(page, tmp_path):
    files = {"night.png": list((write_photos(tmp_path, "night") / "night.png").read_bytes()), "holiday.nef": [0]}
    page.open("color")
    page.tab.evaluate(DROP_ON_LOADER, files)
    expect(page.tab.locator(".astad-notice")).to_contain_text("holiday.nef was left out")
    assert page.value("ASTADLoadPhotos", "path") == "page-photos\nastad-photos/night.png"


def test_the_editor_works_inside_a_subgraph(page):
    page.open("color")
    page.tab.evaluate(ENTER_SUBGRAPH)
    editor = page.tab.locator(".astad-editor:visible")
    editor.get_by_text("Label the photos").click()
    show_photo(editor, 1)
    assert share(editor, "road") > 0.05


def test_damaged_corrections_can_be_cleared(page):
    page.open("color")
    page.set(CORRECT, corrections="{")
    page.press_run()
    expect(page.tab.locator(".astad-notice")).to_contain_text("corrections is damaged")
    page.tab.get_by_text("Clear all corrections").click()
    page.run()
