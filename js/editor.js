import { app } from "../../scripts/app.js";
import { button, element } from "./element.js";
import { address, greyMap } from "./files.js";
import { executionIdOf, widgetOf } from "./host.js";
import { percent, swatch } from "./legend.js";
import { Painting, UNTOUCHED } from "./painting.js";
import { Stage, UNLABELLED } from "./stage.js";

const TOOLS = {
  fill: "Click a region to give it the chosen class.",
  brush: "Paint with the chosen class.",
  erase: "Return what you painted to the prior.",
};
const NO_CLASS = { name: "no class", color: [0, 0, 0] };
const OPACITY = 125;

// Kept outside the editor, since ComfyUI's undo rebuilds every node.
const chosen = { photo: null, id: 0, tool: "fill" };

// Shows each photo's labels, and writes what the user paints into the node's `corrections`.
export class Editor {
  constructor(node) {
    this.widget = widgetOf(node, "corrections");
    this.views = [];
    this.history = [];
    this.picture = element("img", { alt: "photo", draggable: false });
    const nameAt = (index) => this.classOf(this.painting.shown[index]).name;
    this.stage = new Stage(nameAt, [this.picture], [element("div", { className: "astad-brush" })]);
    this.stage.surface.onpointerdown = (event) => this.press(event);
    this.stage.surface.onpointermove = (event) => this.drag(event);
    this.stage.surface.onpointerup = this.stage.surface.onpointercancel = () => this.release();
    this.tools = Object.entries(TOOLS).map(([tool, title]) => button(tool, () => this.choose({ tool }), { title }));
    const size = { type: "range", min: 1, max: 20, value: 5, ariaLabel: "Brush size", title: "Brush size" };
    this.size = element("input", { ...size, oninput: () => this.choose({}) });
    const toggle = (event) => (this.stage.canvas.hidden = !event.target.checked);
    const overlay = element("label", {}, element("input", { type: "checkbox", checked: true, onchange: toggle }), "labels");
    this.undo = button("undo", () => this.revert(this.history.pop()), { className: "astad-right" });
    const clear = button("clear", () => this.clear(), { title: "Remove this photo's corrections." });
    this.strip = element("nav", { className: "astad-strip" });
    this.palette = element("ul", { className: "astad-scrolls" });
    const label = button("Label the photos", () => app.queuePrompt(0, 1, [executionIdOf(node)]));
    const reset = button("Clear all corrections", () => this.revert(""));
    this.root = element(
      "div",
      { className: "astad astad-viewer astad-editor astad-empty" },
      element("p", {}, label, "This runs only the nodes before this one.", reset),
      this.strip,
      element("header", {}, ...this.tools, this.size, overlay, this.undo, clear),
      this.stage.root,
      this.palette,
    );
  }

  get corrections() {
    return JSON.parse(this.widget.value.trim() || "{}");
  }

  classOf = (id) => this.classes[id] ?? NO_CLASS;

  show({ astad_photos: views = [], astad_classes: classes }) {
    if (!views.length || views[0].ids === this.views[0]?.ids) return; // ComfyUI resends a cached result with every run.
    Object.assign(this, { views, classes });
    if (!classes[chosen.id]) chosen.id = 0;
    this.select(views.find((view) => view.key === chosen.photo) ?? views[0]);
  }

  // The corrections no longer fit, so offer to start again.
  refused() {
    this.views = [];
    this.root.classList.add("astad-empty", "astad-refused");
  }

  // The photo that is shown stays in use until this one's map has arrived.
  async select(view) {
    chosen.photo = view.key;
    const loading = (this.loading = greyMap(view.ids));
    const inferred = await loading;
    if (loading !== this.loading) return;
    this.root.classList.remove("astad-refused");
    this.root.classList.toggle("astad-empty", !inferred);
    if (!inferred) return;
    Object.assign(this, { view, inferred, last: null });
    this.picture.src = address(view.picture);
    this.stage.resize(inferred);
    this.restore();
  }

  // Shows what `corrections` holds for the photo.
  restore() {
    this.painting = new Painting(this.inferred, this.classes, this.corrections[this.view.key]);
    this.paint();
    this.list();
  }

  choose(changes) {
    Object.assign(chosen, changes);
    this.tools.forEach((tool) => (tool.ariaPressed = tool.textContent === chosen.tool));
    this.palette.querySelectorAll("button").forEach((entry) => (entry.ariaPressed = +entry.value === chosen.id));
    this.root.dataset.tool = chosen.tool;
    this.stage.surface.style.setProperty("--brush", `${this.size.value}%`);
  }

  press(event) {
    if (event.button !== 0) return;
    this.stage.surface.setPointerCapture(event.pointerId);
    this.last = this.stage.pixelAt(event);
    if (chosen.tool === "fill") this.painting.fill(this.last.index, chosen.id);
    this.drag(event);
  }

  drag(event) {
    if (!this.last) return;
    const [from, to] = [this.last, (this.last = this.stage.pixelAt(event))];
    const radius = (this.size.value / 200) * this.painting.width;
    if (chosen.tool !== "fill") this.painting.stroke(from, to, radius, chosen.tool === "erase" ? UNTOUCHED : chosen.id);
    this.paint();
    this.stage.hover(event);
  }

  release() {
    if (this.last) this.store(this.painting.stored());
    this.last = null;
  }

  store(entry) {
    this.history.push(this.widget.value);
    const text = JSON.stringify({ ...this.corrections, [this.view.key]: entry });
    this.widget.value = text === "{}" ? "" : text;
    this.list();
  }

  clear() {
    this.store(undefined);
    this.restore();
  }

  revert(corrections) {
    this.widget.value = corrections;
    this.root.classList.remove("astad-refused");
    if (this.views.length && this.view) this.restore();
  }

  paint() {
    this.stage.paint(this.painting.shown, (id) => [...this.classOf(id).color, OPACITY]);
  }

  list() {
    const { corrections } = this;
    const thumbnails = this.views.map((view, index) => {
      const picture = element("img", { src: address(view.picture), alt: `photo ${index + 1}`, draggable: false });
      const className = view.key in corrections ? "astad-corrected" : "";
      return button(picture, () => this.select(view), { className, ariaPressed: view === this.view });
    });
    this.strip.replaceChildren(...thumbnails);

    const counts = new Uint32Array(256);
    for (const id of this.painting.shown) counts[id]++;
    const entries = [...this.classes.keys(), UNLABELLED].map((id) => {
      const { name, color } = this.classOf(id);
      const share = counts[id] ? percent(counts[id] / this.painting.shown.length) : "";
      const title = id === UNLABELLED ? "Lends no style. Use it for a bonnet, a dashboard or a time stamp." : name;
      const pick = () => this.choose({ id, tool: chosen.tool === "erase" ? "brush" : chosen.tool });
      const entry = button(swatch(color), pick, { value: id, title });
      entry.append(element("span", {}, name), element("b", {}, share));
      return element("li", {}, entry);
    });
    this.palette.replaceChildren(...entries);
    this.undo.disabled = !this.history.length;
    this.choose({});
  }
}
