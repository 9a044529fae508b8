import { element } from "./element.js";

export const UNLABELLED = 255;

// Pictures with a coloured map over them, and a tip that names what is under the pointer.
export class Stage {
  // `nameAt(index)` names the pixel at that place in the map.
  constructor(nameAt, pictures, controls = []) {
    this.nameAt = nameAt;
    this.canvas = element("canvas");
    this.tip = element("output", { hidden: true });
    this.surface = element("div", { className: "astad-stage" }, ...pictures, this.canvas, ...controls, this.tip);
    this.surface.addEventListener("pointermove", (event) => this.hover(event));
    this.surface.addEventListener("pointerleave", () => (this.tip.hidden = true));
    this.root = element("div", { className: "astad-room" }, this.surface);
  }

  resize({ width, height }) {
    Object.assign(this.canvas, { width, height });
    this.surface.style.setProperty("--aspect", width / height);
  }

  // `colorOf(value)` gives [red, green, blue, alpha] for each of the 256 values.
  paint(values, colorOf) {
    const palette = new Uint8ClampedArray(4 * 256);
    for (let value = 0; value < 256; value++) palette.set(colorOf(value), 4 * value);
    const colors = new Uint32Array(palette.buffer);
    const image = new ImageData(this.canvas.width, this.canvas.height);
    const pixels = new Uint32Array(image.data.buffer);
    for (let index = 0; index < pixels.length; index++) pixels[index] = colors[values[index]];
    this.canvas.getContext("2d").putImageData(image, 0, 0);
  }

  // The map's pixel under the pointer, or the nearest one.
  pixelAt(event) {
    const box = this.surface.getBoundingClientRect();
    const inside = (fraction, size) => Math.min(Math.max(Math.floor(fraction * size), 0), size - 1);
    const x = inside((event.clientX - box.left) / box.width, this.canvas.width);
    const y = inside((event.clientY - box.top) / box.height, this.canvas.height);
    return { x, y, index: y * this.canvas.width + x };
  }

  hover(event) {
    const { x, y, index } = this.pixelAt(event);
    const [across, down] = [x / this.canvas.width, y / this.canvas.height];
    this.surface.style.setProperty("--x", `${100 * across}%`);
    this.surface.style.setProperty("--y", `${100 * down}%`);
    this.tip.textContent = this.nameAt(index) ?? "";
    this.tip.hidden = !this.tip.textContent;
    // Anchored on its near side, so that it stays inside the picture.
    this.tip.style.translate = `${across > 0.7 ? "calc(-100% - 10px)" : "14px"} ${down > 0.8 ? "-100%" : "6px"}`;
  }
}
