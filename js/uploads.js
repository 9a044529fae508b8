import { button, element } from "./element.js";
import { address, upload } from "./files.js";
import { widgetOf } from "./host.js";
import { notify } from "./notice.js";

const FOLDER = "astad-photos";

// Uploads photos, chosen or dropped on the node, and lists them in its `path`.
export class Uploads {
  constructor(node) {
    this.node = node;
    this.path = widgetOf(node, "path");
    this.example = this.path.value; // The default names a folder that the user need not have.
    this.suffixes = node.constructor.nodeData.inputs.path.suffixes;
    const picker = element("input", { type: "file", multiple: true, accept: this.suffixes.join(), hidden: true });
    picker.onchange = () => this.add([...picker.files]).then(() => (picker.value = ""));
    this.strip = element("nav", { className: "astad-strip" });
    const choose = button("Upload photos, or drop them here", () => picker.click());
    this.root = element("div", { className: "astad astad-uploads" }, choose, picker, this.strip);

    node.onDragOver = (event) => event.dataTransfer.types.includes("Files");
    node.onDragDrop = (event) => this.add([...event.dataTransfer.files]).then(() => true);
    this.root.ondragover = (event) => event.preventDefault();
    this.root.ondrop = (event) => {
      event.preventDefault();
      event.stopPropagation();
      node.onDragDrop(event);
    };
    const earlier = this.path.callback;
    this.path.callback = (...values) => {
      earlier?.apply(this.path, values);
      this.list();
    };
  }

  get lines() {
    return this.path.value.split("\n").filter((line) => line.trim());
  }

  set lines(lines) {
    this.path.value = [...new Set(lines)].join("\n");
  }

  async add(files) {
    const problems = [];
    for (const file of files) {
      try {
        if (!this.suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix))) {
          throw new Error(`${file.name} was left out. Save it as PNG or JPEG.`);
        }
        const line = await upload(file, FOLDER);
        this.lines = this.path.value === this.example ? [line] : [...this.lines, line];
      } catch (error) {
        problems.push(error.message);
      }
    }
    if (problems.length) notify(this.node, problems.join("\n"));
  }

  list() {
    const thumbnails = this.lines.filter((line) => line.startsWith(`${FOLDER}/`)).map((line) => {
      const name = line.slice(FOLDER.length + 1);
      const src = address(name, { type: "input", subfolder: FOLDER });
      const remove = () => (this.lines = this.lines.filter((other) => other !== line));
      const picture = element("img", { src, alt: name, loading: "lazy", draggable: false });
      return button(picture, remove, { title: `Remove ${name}`, className: "astad-removes" });
    });
    this.strip.replaceChildren(...thumbnails);
  }
}
