import { api } from "../../scripts/api.js";
import { element } from "./element.js";
import { legendEntries } from "./legend.js";

const ALPHA_COLOR = [255, 190, 0];
const address = (filename) => api.apiURL(`/view?${new URLSearchParams({ filename, type: "temp" })}`);

// One byte for each pixel of a grey picture.
async function greyValues(filename) {
  const picture = await createImageBitmap(await (await fetch(address(filename))).blob());
  const { width, height } = picture;
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.drawImage(picture, 0, 0);
  const { data } = context.getImageData(0, 0, width, height);
  return { width, height, values: new Uint8Array(width * height).map((_, index) => data[4 * index]) };
}

// A before/after slider with overlays and a legend.
export class Compare {
  constructor() {
    this.views = [];
    this.before = element("img", { className: "astad-before", alt: "before" });
    this.after = element("img", { alt: "after" });
    this.canvas = element("canvas");
    this.tip = element("output", { hidden: true });
    this.slider = element("input", { type: "range", ariaLabel: "Before and after", oninput: () => this.slide() });
    this.stage = element(
      "div",
      { className: "astad-stage", onpointermove: (e) => this.hover(e), onpointerleave: () => (this.tip.hidden = true) },
      ...[this.after, this.before, this.canvas, element("hr"), this.slider, this.tip],
    );
    this.frame = element("select", { ariaLabel: "Frame", onchange: () => this.select() });
    this.overlay = element("select", { ariaLabel: "Overlay", onchange: () => this.paint() });
    this.overlay.append(new Option("no overlay", "none"), new Option("labels", "ids"), new Option("α", "alpha"));
    this.score = element("span");
    this.heading = element("small");
    this.legend = element("ul");
    this.root = element(
      "div",
      { className: "astad-compare astad-empty" },
      element("p", {}, "Run the workflow, then drag across the picture."),
      element("header", {}, this.frame, this.overlay, this.score),
      element("div", { className: "astad-room" }, this.stage),
      this.heading,
      this.legend,
    );
    this.slide();
  }

  show(views) {
    this.views = views;
    this.root.classList.toggle("astad-empty", !views.length);
    this.frame.replaceChildren(...views.map((view) => new Option(view.name)));
    if (views.length) this.select();
  }

  async select() {
    const view = (this.view = this.views[this.frame.selectedIndex]);
    this.maps = null;
    this.before.src = address(view.before);
    this.after.src = address(view.after);
    this.score.textContent = `fidelity ${view.fidelity.toFixed(3)}`;
    this.heading.textContent = view.classes[0].photos === null ? "Share of the frame" : "Share of the frame / of the photos";
    this.legend.replaceChildren(...legendEntries(view.classes));
    this.overlay.options[2].disabled = !view.alpha;
    const [ids, alpha] = await Promise.all([greyValues(view.ids), view.alpha && greyValues(view.alpha)]);
    if (view !== this.view) return;
    this.maps = { ids, alpha };
    this.stage.style.setProperty("--aspect", ids.width / ids.height);
    this.paint();
  }

  slide() {
    this.stage.style.setProperty("--split", `${this.slider.value}%`);
  }

  paint() {
    const kind = this.overlay.value;
    const map = this.maps?.[kind];
    this.canvas.hidden = !map;
    if (!map) return;
    const palette = new Uint8ClampedArray(4 * 256);
    for (let value = 0; value < 256; value++) {
      const classColor = this.view.classes[value]?.color ?? [0, 0, 0];
      palette.set(kind === "ids" ? [...classColor, 140] : [...ALPHA_COLOR, 0.8 * value], 4 * value);
    }
    const colors = new Uint32Array(palette.buffer);
    const pixels = new Uint32Array(map.values.length).map((_, index) => colors[map.values[index]]);
    Object.assign(this.canvas, { width: map.width, height: map.height });
    this.canvas.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels.buffer), map.width), 0, 0);
  }

  hover(event) {
    if (!this.maps) return;
    const { width, height, values } = this.maps.ids;
    const box = this.stage.getBoundingClientRect();
    const inside = (fraction) => Math.min(Math.max(fraction, 0), 0.9999);
    const x = inside((event.clientX - box.left) / box.width);
    const y = inside((event.clientY - box.top) / box.height);
    const id = values[Math.floor(y * height) * width + Math.floor(x * width)];
    this.tip.textContent = this.view.classes[id]?.name ?? "unlabelled";
    this.tip.hidden = false;
    // Anchored on its near side, so that it stays inside the picture.
    Object.assign(this.tip.style, {
      left: `${100 * x}%`,
      top: `${100 * y}%`,
      translate: `${x > 0.7 ? "calc(-100% - 10px)" : "14px"} ${y > 0.8 ? "-100%" : "6px"}`,
    });
  }
}
