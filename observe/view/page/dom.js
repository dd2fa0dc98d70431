// Makes elements. A string always becomes a text node, never markup.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const shown = new WeakMap();

// Replaces node's children only if data has changed, so that a refresh does not take away
// a selection, an open detail or a screen reader's place.
export function show(node, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(node) === key) return;
  shown.set(node, key);
  node.replaceChildren(...build().filter(Boolean));
}

export const setText = (node, text) => show(node, text, () => [text]);
