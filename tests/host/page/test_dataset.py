"""A dataset, from one press of Run to its report."""

import shutil

from playwright.sync_api import expect
from support.datasets import contents, manifest_of, write_dataset

FRAMES = 104
HOLD_BEFORE_SAVING = """() => {
  const [[restyle], [save]] = ["ASTADColorTransfer", "ASTADSaveDataset"].map((t) => app.rootGraph.findNodesByType(t));
  const hold = app.rootGraph.add(LiteGraph.createNode("HoldFrames"));
  hold.pos = [0, 1100];
  [0, 1].forEach((slot) => restyle.connect(slot, hold, slot));
  hold.connect(0, save, 0);
}"""


def test_one_press_does_over_a_hundred_chunks_and_stop_and_run_resume(page, folders, tmp_path):
    source, output = folders
    write_dataset(source, ["000"], (96, 64))
    for index in range(1, FRAMES):
        for kind in ("images", "labels"):
            shutil.copy(source / kind / "000.png", source / kind / f"{index:03}.png")
    (source / "images/050.png").write_bytes(b"damaged")
    workflow = page.template("dataset-batch-color")
    released = {"ASTADLoadFrames": [0, "increment", 1, ""], "ASTADSaveDataset": ["restyled", True]}
    for node in workflow["nodes"]:
        node["widgets_values"] = released.get(node["type"], node["widgets_values"])
    page.load(workflow)
    page.make_quick(str(output))
    page.set("ASTADOpenDataset", folder=source.name)  # The output has this name too.
    job = page.tab.locator(".astad-job:visible")

    page.tab.evaluate(HOLD_BEFORE_SAVING)
    hold = output.with_suffix(".hold")
    page.set("HoldFrames", file=str(hold))
    cancel = page.tab.get_by_label("Cancel current run")
    for held, stop in ((2, job.get_by_text("Stop", exact=True)), (4, cancel)):
        hold.write_text(f"{held:03}")
        page.press_run()
        expect(job.get_by_label("Frames done")).to_have_js_property("position", held / FRAMES)
        stop.click()
        expect(job).to_contain_text("Stopped. Press Run to resume.")
        early = {path: path.stat().st_mtime_ns for path in output.glob("images/*.png")}
        assert len(early) == held
    page.tab.screenshot(path=tmp_path / "stopped.png")
    hold.write_text("")

    page.look(nodes_2=True, theme="light")
    page.press_run()
    expect(job).to_contain_text(f"{FRAMES - 1} done, 1 failed, 0 missing")
    assert "Failed: 050" in job.inner_text()
    assert len(contents(output / "images")) == len(manifest_of(output)["frames"]) == FRAMES - 1
    assert {path: path.stat().st_mtime_ns for path in early} == early
    page.tab.screenshot(path=tmp_path / "finished.png")

    job.get_by_text("Open the report").click()
    report = page.tab.frame_locator(".astad-report iframe")
    expect(report.locator("body")).to_contain_text("050")
    expect(report.locator("img").first).not_to_have_js_property("naturalWidth", 0)
    page.tab.screenshot(path=tmp_path / "report.png")
    page.tab.get_by_role("button", name="Close", exact=True).last.click()
    expect(page.tab.locator(".astad-report")).to_have_count(0)
