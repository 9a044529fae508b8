// One photo's corrections. astad_core/transfer/corrections.py describes how they are stored.
import { UNLABELLED } from "./stage.js";

export const UNTOUCHED = -1;

export class Painting {
  // `inferred` is the prior's map, and `stored` this photo's entry in the node's corrections, if it has one.
  constructor(inferred, classes, stored) {
    Object.assign(this, { width: inferred.width, height: inferred.height, inferred: inferred.values, classes });
    this.painted = new Int16Array(this.inferred.length).fill(UNTOUCHED);
    this.shown = this.inferred.slice();
    if (stored) this.restore(stored);
  }

  set(index, id) {
    this.painted[index] = id;
    this.shown[index] = id === UNTOUCHED ? this.inferred[index] : id;
  }

  // Paints the connected region that shows the same class as the pixel at `start`.
  fill(start, id) {
    const { width, shown } = this;
    const [regionId, seen, pending] = [shown[start], new Uint8Array(shown.length), [start]];
    while (pending.length) {
      const index = pending.pop();
      if (seen[index] || shown[index] !== regionId) continue; // Beyond the top or bottom, `shown` is undefined.
      seen[index] = 1;
      this.set(index, id);
      pending.push(index - width, index + width);
      if (index % width > 0) pending.push(index - 1);
      if (index % width < width - 1) pending.push(index + 1);
    }
  }

  // Paints a line with round ends.
  stroke(from, to, radius, id) {
    const steps = Math.ceil((4 * Math.hypot(to.x - from.x, to.y - from.y)) / radius) || 1;
    for (let step = 1; step <= steps; step++) {
      this.dab(from.x + ((to.x - from.x) * step) / steps, from.y + ((to.y - from.y) * step) / steps, radius, id);
    }
  }

  dab(x, y, radius, id) {
    for (let row = Math.max(Math.ceil(y - radius), 0); row <= Math.min(y + radius, this.height - 1); row++) {
      const reach = Math.sqrt(radius ** 2 - (row - y) ** 2);
      const last = Math.min(x + reach, this.width - 1);
      for (let column = Math.max(Math.ceil(x - reach), 0); column <= last; column++) this.set(row * this.width + column, id);
    }
  }

  // The entry to store, or undefined if nothing is painted.
  stored() {
    const { painted } = this;
    const [runs, ends] = [new Map(), new Map()];
    for (let start = 0, end = 0; start < painted.length; start = end) {
      while (painted[end] === painted[start]) end++;
      if (painted[start] === UNTOUCHED) continue;
      const name = this.classes[painted[start]]?.name ?? "";
      if (!runs.has(name)) runs.set(name, []);
      runs.get(name).push(start - (ends.get(name) ?? 0), end - start);
      ends.set(name, end);
    }
    return runs.size ? { size: [this.width, this.height], runs: Object.fromEntries(runs) } : undefined;
  }

  // The photo may have had another size when it was painted.
  restore({ size: [width, height], runs }) {
    const painted = new Int16Array(width * height).fill(UNTOUCHED);
    for (const [name, counts] of Object.entries(runs)) {
      const id = name ? this.classes.findIndex((entry) => entry.name === name) : UNLABELLED;
      for (let at = 0, end = 0; at + 1 < counts.length; at += 2) {
        end += counts[at] + counts[at + 1];
        painted.fill(id, end - counts[at + 1], end);
      }
    }
    const nearest = (place, from, to) => Math.floor(((place + 0.5) * to) / from);
    for (let y = 0; y < this.height; y++) {
      const row = nearest(y, this.height, height) * width;
      for (let x = 0; x < this.width; x++) this.set(y * this.width + x, painted[row + nearest(x, this.width, width)]);
    }
  }
}
