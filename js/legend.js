import { element } from "./element.js";

const SUSPECT_UNLABELLED = 0.5;

export const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

export function swatch(color) {
  const made = element("i");
  made.style.background = `rgb(${color.map(Number)})`;
  return made;
}

function entry({ name, color }, shares, warning) {
  const properties = { className: warning ? "astad-warning" : "", title: warning || name };
  return element("li", properties, swatch(color), element("span", {}, name), element("b", {}, shares.join(" / ")));
}

// What is unlabelled, then each class in the frame, largest first.
export function legendEntries({ classes, in_frame: inFrame, in_photos: inPhotos, uncovered }) {
  const rest = (shares) => Math.max(0, +shares.reduce((left, share) => left - share, 1).toFixed(6));
  const unlabelled = entry(
    { name: "unlabelled", color: [0, 0, 0] },
    (inPhotos ? [inFrame, inPhotos] : [inFrame]).map(rest).map(percent),
    rest(inFrame) > SUSPECT_UNLABELLED && "Most of the frame has no class. Check label_format.",
  );
  const present = [...classes.keys()].filter((id) => inFrame[id] > 0).sort((a, b) => inFrame[b] - inFrame[a]);
  const entries = present.map((id) => {
    const missing = uncovered.includes(classes[id].name);
    const shares = [percent(inFrame[id]), ...(inPhotos ? [missing ? "none" : percent(inPhotos[id])] : [])];
    return entry(classes[id], shares, missing && `No photo shows ${classes[id].name}, so it follows the overall light.`);
  });
  return [unlabelled, ...entries];
}
