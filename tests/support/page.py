"""ComfyUI's real front end in headless Chromium."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field

from playwright.sync_api import sync_playwright

from astad_core.server.pack import PACK_NAME

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
RUN = """() => new Promise((resolve, reject) => {
  app.api.addEventListener("execution_success", () => resolve(), { once: true });
  app.api.addEventListener("execution_error", (e) => reject(new Error(e.detail.exception_message)), { once: true });
  app.queuePrompt(0).then(() => {
    if (Object.keys(app.lastNodeErrors ?? {}).length) reject(new Error(JSON.stringify(app.lastNodeErrors)));
  });
})"""
SET_WIDGETS = """([type, values]) => app.graph.findNodesByType(type).forEach((node) => {
  for (const [name, value] of Object.entries(values)) node.widgets.find((widget) => widget.name === name).value = value;
})"""


@dataclass
class Page:
    tab: object
    client: object
    errors: list = field(default_factory=list)

    def template(self, name):
        return self.client.request("GET", f"/api/workflow_templates/{PACK_NAME}/{name}.json").json()

    def load(self, workflow):
        self.tab.evaluate("(workflow) => app.loadGraphData(workflow).then(() => null)", workflow)

    def set(self, node_type, **values):
        self.tab.evaluate(SET_WIDGETS, [node_type, values])

    def run(self):
        self.tab.evaluate(RUN)

    def prompt(self):
        """The graph as the page would queue it."""
        return self.tab.evaluate("() => app.graphToPrompt().then((both) => both.output)")


@contextmanager
def opened_page(client):
    # A first visit starts blank. ComfyUI's default graph would look up its models online, at some later moment.
    client.request("POST", "/settings", data=json.dumps({"Comfy.TutorialCompleted": False}))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        tab = browser.new_page(viewport={"width": 1600, "height": 950})
        tab.set_default_timeout(120_000)
        tab.route(lambda url: not url.startswith((client.url, "blob:", "data:")), lambda route: route.abort())
        tab.goto(f"{client.url}/?template=1-first-run&source={PACK_NAME}")
        tab.wait_for_function("() => window.app?.graph?.findNodesByType('ASTADCompare').length")
        tab.wait_for_load_state("networkidle")
        page = Page(tab, client)
        tab.on("pageerror", lambda error: page.errors.append(str(error)))
        tab.on("console", lambda m: m.type == "error" and page.errors.append(f"{m.text} {m.location['url']}"))
        yield page
        browser.close()
