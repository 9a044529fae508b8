import { element } from "./element.js";

const percent = (share) => (share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

// One entry for each class in the frame, largest first.
export function legendEntries(classes) {
  const present = classes.filter((entry) => entry.frame > 0).sort((a, b) => b.frame - a.frame);
  return present.map((entry) => {
    const swatch = element("i");
    swatch.style.background = `rgb(${entry.color.map(Number)})`;
    const inPhotos = entry.photos === null ? "" : ` / ${entry.uncovered ? "none" : percent(entry.photos)}`;
    return element(
      "li",
      {
        className: entry.uncovered ? "astad-uncovered" : "",
        title: entry.uncovered ? `No photo shows ${entry.name}, so it follows the overall light.` : entry.name,
      },
      swatch,
      element("span", {}, entry.name),
      element("b", {}, percent(entry.frame) + inPhotos),
    );
  });
}
