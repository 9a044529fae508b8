// ComfyUI silently drops a link of the wrong type. A mask or picture dragged to `labels` is pointed to the right loader.
import { app } from "../../scripts/app.js";
import { button } from "./element.js";
import { widgetOf } from "./host.js";
import { dismiss, notify } from "./notice.js";

export function explainDroppedMask(event) {
  const { canvas } = app;
  const [link] = canvas.linkConnector.renderLinks;
  if (link?.toType !== "input" || !["MASK", "IMAGE"].includes(link.fromSlot.type)) return;
  const point = canvas.convertEventToCanvasOffset(event);
  const node = canvas.graph.nodes.find((candidate) => candidate.getInputOnPos(point)?.type === "ASTAD_LABELS");
  if (!node) return;
  const input = node.getInputOnPos(point);
  const text = `\`${input.name}\` needs a class for every pixel, which a mask or a picture does not keep.`;
  notify(node, text, button("Add ASTAD Load Labels", () => addLoader(node, input, link.node)));
}

// The new loader reads the file that `source` was loading.
function addLoader(node, input, source) {
  const loader = LiteGraph.createNode("ASTADLoadLabels");
  loader.pos = [node.pos[0] - loader.size[0] - 40, node.pos[1]];
  node.graph.add(loader);
  const file = source.widgets && widgetOf(source, "image")?.value;
  if (file) {
    widgetOf(loader, "image").value = file;
    widgetOf(loader, "image").callback?.(file);
  }
  loader.connect(0, node, node.inputs.indexOf(input));
  app.canvas.selectNode(loader);
  dismiss();
}
