// What our widgets need from ComfyUI's graph.
import { app } from "../../scripts/app.js";

// A node inside subgraphs runs under the ids of the nodes around it, then its own: "12:3".
export function nodeRunningAs(executionId) {
  const [outermost, ...inner] = String(executionId).split(":");
  return inner.reduce((node, id) => node?.subgraph?.getNodeById(id), app.rootGraph.getNodeById(outermost));
}

export function executionIdOf(node, graph = app.rootGraph) {
  if (node.graph === graph) return String(node.id);
  for (const outer of graph.nodes) {
    const inner = outer.subgraph && executionIdOf(node, outer.subgraph);
    if (inner) return `${outer.id}:${inner}`;
  }
}

export const allNodes = () => [app.rootGraph, ...app.rootGraph.subgraphs.values()].flatMap((graph) => graph.nodes);

export const widgetOf = (node, name) => node.widgets.find((widget) => widget.name === name);

// Puts `view.root` on the node, and hands each of the node's outputs to `view.show`.
export function attach(node, view, minHeight, maxHeight) {
  const sizes = { getMinHeight: () => minHeight, getMaxHeight: () => maxHeight };
  const widget = node.addDOMWidget("astad_view", "astad", view.root, { serialize: false, hideOnZoom: false, ...sizes });
  widget.serialize = false;
  view.root.style.minHeight = `${minHeight - 2 * widget.margin}px`;
  view.root.addEventListener("wheel", passWheel, { passive: false });
  node.astadView = view;
  const earlier = node.onExecuted;
  node.onExecuted = function (output) {
    earlier?.call(this, output);
    view.show?.(output ?? {});
  };
}

// The wheel moves the canvas, unless a list under the pointer has more to show.
function passWheel(event) {
  const list = event.target.closest(".astad-scrolls");
  if (list && list.scrollHeight > list.clientHeight && !event.ctrlKey) return;
  event.preventDefault();
  app.canvas.canvas.dispatchEvent(new WheelEvent("wheel", event));
}
