// Shows what the nodes report. Nothing here affects a result, so workflows run the same without it.
import { app } from "../../scripts/app.js";
import { Compare } from "./compare.js";
import { element } from "./element.js";

const NODES_WITH_NOTES = ["ASTADDinoPriorExtractor", "ASTADSaveDataset", "ASTADTrainSegmenter", "ASTADScoreLabels"];

function attach(node, root, height, show) {
  const widget = node.addDOMWidget("astad_view", "astad", root, { serialize: false, hideOnZoom: false, ...height });
  widget.serialize = false;
  node.astadShow = show;
  const earlier = node.onExecuted;
  node.onExecuted = function (output) {
    earlier?.call(this, output);
    show(output);
  };
}

app.registerExtension({
  name: "astad",

  init() {
    document.head.append(element("link", { rel: "stylesheet", href: new URL("astad.css", import.meta.url) }));
  },

  nodeCreated(node) {
    if (node.comfyClass === "ASTADCompare") {
      const compare = new Compare();
      attach(node, compare.root, { getMinHeight: () => 340 }, (output) => compare.show(output.astad_compare ?? []));
      node.setSize([640, 580]);
    } else if (NODES_WITH_NOTES.includes(node.comfyClass)) {
      const isTable = node.comfyClass === "ASTADScoreLabels";
      const note = element("div", { className: isTable ? "astad-note astad-table" : "astad-note" });
      attach(node, note, { getMinHeight: () => 64 }, (output) => (note.textContent = (output.text ?? []).join("\n")));
    }
  },

  // Coming back to a workflow's tab rebuilds its nodes.
  onNodeOutputsUpdated(outputs) {
    for (const [id, output] of Object.entries(outputs)) app.graph.getNodeById(id)?.astadShow?.(output);
  },
});
