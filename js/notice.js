// A message that hangs from a node. It keeps its size, so it can be read at any zoom and moves no other node.
import { app } from "../../scripts/app.js";
import { button, element, withCode } from "./element.js";

const MARGIN = 70; // Clear of ComfyUI's bars

let shown = null;

export function dismiss() {
  shown?.remove();
  shown = null;
}

export function notify(node, text, ...controls) {
  dismiss();
  const close = button("×", dismiss, { ariaLabel: "Dismiss", className: "astad-right" });
  const heading = element("header", {}, element("b", {}, node.title), close);
  const message = element("p", {}, ...withCode(text));
  const notice = element("aside", { className: "astad astad-notice", role: "alert" }, heading, message, ...controls);
  app.canvas.canvas.after((shown = notice));

  (function follow() {
    if (notice !== shown) return;
    if (!node.graph?.nodes.includes(node)) return dismiss();
    const { canvas, ds, graph } = app.canvas;
    const [x, y] = ds.convertOffsetToCanvas([node.pos[0], node.pos[1] + node.size[1]]);
    const within = (value, room) => `${Math.max(MARGIN, Math.min(value, room - MARGIN))}px`;
    notice.hidden = node.graph !== graph;
    notice.style.left = within(x, canvas.clientWidth - notice.offsetWidth);
    notice.style.top = within(y + 8, canvas.clientHeight - notice.offsetHeight);
    requestAnimationFrame(follow);
  })();
}
