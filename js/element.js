// Children that are strings become text nodes, so class and file names can never turn into markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const button = (content, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, content);

// A message's `names` are shown as code.
export const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
