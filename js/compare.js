import { element } from "./element.js";
import { address, greyMap } from "./files.js";
import { legendEntries } from "./legend.js";
import { Stage } from "./stage.js";

const ALPHA_COLOR = [255, 190, 0];

// A before/after slider with overlays and a legend.
export class Compare {
  constructor() {
    this.views = [];
    this.before = element("img", { className: "astad-before", alt: "before" });
    this.after = element("img", { alt: "after" });
    this.slider = element("input", { type: "range", ariaLabel: "Before and after", oninput: () => this.slide() });
    const nameAt = (index) => this.maps && (this.view.classes[this.maps.ids.values[index]]?.name ?? "unlabelled");
    this.stage = new Stage(nameAt, [this.after, this.before], [element("hr"), this.slider]);
    this.frame = element("select", { ariaLabel: "Frame", onchange: () => this.select() });
    this.overlay = element("select", { ariaLabel: "Overlay", onchange: () => this.paint() });
    this.overlay.append(new Option("no overlay", "none"), new Option("labels", "ids"), new Option("α", "alpha"));
    this.score = element("span", { className: "astad-right" });
    this.heading = element("small");
    this.legend = element("ul", { className: "astad-scrolls" });
    this.root = element(
      "div",
      { className: "astad astad-viewer astad-compare astad-empty" },
      element("p", {}, "Run the workflow, then drag across the picture."),
      element("header", {}, this.frame, this.overlay, this.score),
      this.stage.root,
      this.heading,
      this.legend,
    );
    this.slide();
  }

  show({ astad_compare: views = [] }) {
    const chosen = Math.max(views.findIndex((view) => view.name === this.view?.name), 0);
    this.views = views;
    this.frame.replaceChildren(...views.map((view) => new Option(view.name)));
    this.frame.selectedIndex = chosen;
    if (views.length) this.select();
  }

  async select() {
    const view = (this.view = this.views[this.frame.selectedIndex]);
    this.maps = null;
    const loading = (this.loading = Promise.all([greyMap(view.ids), view.alpha && greyMap(view.alpha)]));
    const [ids, alpha] = await loading;
    if (loading !== this.loading) return; // Answers arrive in any order, and only the latest request counts.
    this.root.classList.toggle("astad-empty", !ids);
    if (!ids) return;
    this.maps = { ids, alpha };
    this.before.src = address(view.before);
    this.after.src = address(view.after);
    this.score.textContent = `fidelity ${view.fidelity.toFixed(3)}`;
    this.heading.textContent = view.in_photos ? "Share of the frame / of the photos" : "Share of the frame";
    this.legend.replaceChildren(...legendEntries(view));
    this.overlay.options[2].disabled = !alpha;
    this.stage.resize(ids);
    this.paint();
  }

  slide() {
    this.stage.surface.style.setProperty("--split", `${this.slider.value}%`);
  }

  paint() {
    const kind = this.overlay.value;
    const map = this.maps?.[kind];
    this.stage.canvas.hidden = !map;
    if (!map) return;
    const classColor = (id) => [...(this.view.classes[id]?.color ?? [0, 0, 0]), 140];
    this.stage.paint(map.values, kind === "ids" ? classColor : (value) => [...ALPHA_COLOR, 0.8 * value]);
  }
}
