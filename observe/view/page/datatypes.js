// The datatypes in use, each as its type map and as a bar of the bytes that it touches.

import { byId, html, show, svg } from "./dom.js";
import { bytes, ranges } from "./format.js";
import { state } from "./store.js";

// A basic type's name ends in its bits, but for bool, byte and those of a word's size.
const sizeOf = (name) => Number(/\d+$/.exec(name)?.[0] ?? (name.includes("int") ? 64 : 8)) / 8;

function item({ name, type_map: map, users }) {
  const entries = [...map.matchAll(/\((\w+),(-?\d+)\)/g)].map(([, type, at]) => {
    const bound = type === "lb" || type === "ub";
    return { type, at: Number(at), size: bound ? 0 : sizeOf(type) };
  });
  const from = Math.min(...entries.map((e) => e.at));
  const extent = Math.max(...entries.map((e) => e.at + e.size)) - from;
  const block = (e, i, all) =>
    svg("rect", { class: i % 2 && all[i - 1].at + all[i - 1].size === e.at ? "abutting" : "", x: e.at - from, width: Math.max(e.size, extent / 200), height: 1, "data-tip": `${e.type} at byte ${e.at}` });
  const span = map.includes("more") ? `the first ${bytes(extent)}` : bytes(extent);
  return html("div", { class: "item", "data-tip": `${name}\nused by ${ranges(users)}` },
    html("p", {}, html("span", {}, name), html("span", { class: "muted" }, extent > 0 && span)),
    extent > 0 && svg("svg", { class: "bar", viewBox: `0 0 ${extent} 1`, preserveAspectRatio: "none" }, entries.filter((e) => e.size).map(block)),
    html("details", {}, html("summary", {}, html("code", {}, map))));
}

export function drawDatatypes() {
  const { datatypes } = state.moment;
  const basic = datatypes.filter((d) => d.type_map === `{(${d.name},0)}`);
  show(byId("datatypes"), datatypes, () => [
    ...datatypes.filter((d) => !basic.includes(d)).map(item),
    basic.length > 0 && html("p", { class: "item muted" }, `Basic: ${basic.map((d) => d.name).join(", ")}`),
    datatypes.length === 0 && html("p", { class: "muted" }, "None seen."),
  ]);
}
