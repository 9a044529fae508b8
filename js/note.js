import { element } from "./element.js";

// The text that a node reports.
export class Note {
  constructor(isTable = false) {
    this.root = element("div", { className: `astad astad-note astad-scrolls${isTable ? " astad-table" : ""}` });
  }

  show({ text = [] }) {
    this.root.textContent = text.join("\n");
  }
}
