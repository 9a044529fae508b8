"""ComfyUI's real front end in headless Chromium."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field

from playwright.sync_api import sync_playwright

from astad_core.server.checkpoint import DEFAULT_CHECKPOINT
from astad_core.server.pack import PACK_NAME

from .datasets import ENCODER

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
RUN = """() => new Promise((resolve, reject) => {
  app.api.addEventListener("execution_success", () => resolve(), { once: true });
  app.api.addEventListener("execution_error", (e) => reject(new Error(e.detail.exception_message)), { once: true });
  app.queuePrompt(0).then(() => {
    if (Object.keys(app.lastNodeErrors ?? {}).length) reject(new Error(JSON.stringify(app.lastNodeErrors)));
  });
})"""
SET_WIDGETS = """([type, values]) => app.rootGraph.findNodesByType(type).forEach((node) => {
  for (const [name, value] of Object.entries(values)) node.widgets.find((widget) => widget.name === name).value = value;
})"""
SET_SETTINGS = """async (values) => {
  const { setting } = app.extensionManager;
  for (const [name, value] of Object.entries(values)) if (setting.get(name) !== value) await setting.set(name, value);
}"""
DRAW = """async () => {
  app.canvas.setDirty(true, true);
  for (let frame = 0; frame < 6; frame++) await new Promise(requestAnimationFrame);
}"""


@dataclass
class Page:
    tab: object
    client: object
    checkpoint: str  # Stands in for the one that the templates name
    errors: list = field(default_factory=list)

    def template(self, name):
        address = f"/api/workflow_templates/{PACK_NAME}/{name}.json"
        return self.with_checkpoint(self.client.request("GET", address).json())

    def with_checkpoint(self, workflow):
        return json.loads(json.dumps(workflow).replace(DEFAULT_CHECKPOINT, self.checkpoint))

    def open(self, name, folder=""):
        self.load(self.template(name))
        self.make_quick(folder)

    def make_quick(self, folder):
        self.set("ASTADDinoPriorExtractor", encoder=ENCODER)
        self.set("ASTADBuildBank", encoder=ENCODER, frames=1)
        self.set("ASTADLoadPhotos", path="page-photos")
        self.set("ASTADReference", steps=4, megapixels=0.01)
        self.set("ASTADSaveDataset", folder=folder)
        self.set("ASTADTrainSegmenter", steps=2, batch_size=2, crop_size=64, short_side=64, weights="random")
        self.set("ASTADTrainSegmenter", model="deeplabv3plus-resnet18", photos="page-photos")

    def upload(self, name, content):
        self.client.request("POST", "/upload/image", files={"image": (name, content)}, data={"overwrite": "true"})

    def press_run(self):
        self.tab.get_by_test_id("queue-button").click()

    def load(self, workflow):
        self.tab.evaluate("(workflow) => app.loadGraphData(workflow).then(() => null)", workflow)
        self.settle()

    def set(self, node_type, **values):
        self.tab.evaluate(SET_WIDGETS, [node_type, values])

    def run(self):
        self.tab.evaluate(RUN)

    def value(self, node_type, name):
        return next(node["inputs"][name] for node in self.prompt().values() if node["class_type"] == node_type)

    def saved(self):
        return json.loads(self.tab.evaluate("() => JSON.stringify(app.rootGraph.serialize())"))

    def look(self, nodes_2=False, theme="dark"):
        """Choose the rendering, classic or Nodes 2.0, and the theme."""
        settings = {"Comfy.VueNodes.Enabled": nodes_2, "Comfy.ColorPalette": theme}
        # The server remembers a side panel that another test left open, and it would cover nodes.
        self.tab.evaluate(SET_SETTINGS, settings | {"Comfy.RightSidePanel.IsOpen": False})
        self.settle()

    def settle(self):
        """Let the page draw what has changed."""
        self.tab.evaluate(DRAW)

    def prompt(self):
        """The graph as the page would queue it."""
        return self.tab.evaluate("() => app.graphToPrompt().then((both) => both.output)")


@contextmanager
def opened_page(client, checkpoint, files):
    """`files` are uploaded first, by name."""
    # A first visit starts blank. ComfyUI's default graph would look up its models online, at some later moment.
    client.request("POST", "/settings", data=json.dumps({"Comfy.TutorialCompleted": False}))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        tab = browser.new_page(viewport={"width": 1600, "height": 950})
        tab.set_default_timeout(120_000)
        tab.route(lambda url: not url.startswith((client.url, "blob:", "data:")), lambda route: route.abort())
        page = Page(tab, client, checkpoint)
        for name, content in files.items():
            page.upload(name, content)
        tab.goto(f"{client.url}/?template=1-first-run&source={PACK_NAME}")
        tab.wait_for_function("() => window.app?.canvas && app.rootGraph.findNodesByType('ASTADCompare').length")
        tab.wait_for_load_state("networkidle")
        tab.on("pageerror", lambda error: page.errors.append(str(error)))
        tab.on("console", lambda m: m.type == "error" and page.errors.append(f"{m.text} {m.location['url']}"))
        yield page
        browser.close()
