// The wait graph. Processes stand on a circle; in a large job, those of a small deadlock
// stand on a second one inside it, where they can be read.

import { byId, setText, show, svg } from "./dom.js";
import { clamp, plural, who } from "./format.js";
import { centre, labelStep, polar } from "./paint.js";
import { describe } from "./processes.js";
import { focused, state } from "./store.js";

const MOST_LABELLED = 16;
const MOST_INSIDE = 8;
const MOST_EDGES = 2000;
const ANY = -1;
const graph = byId("waits");

export function drawWaits() {
  const { processes, edges, deadlocks } = state.moment;
  const radius = centre(graph);
  const blocked = new Set(edges.map((edge) => edge.from)).size;
  const summary = blocked === 0 ? "Nobody waits" : `${plural(blocked, "process waits", "processes wait")}`;
  const cut = edges.length > MOST_EDGES ? ` · ${MOST_EDGES} arrows shown` : "";
  const verdict = deadlocks.length === 0 ? "" : deadlocks.some((d) => d.certain) ? " · red is a deadlock" : " · dashed red may be a deadlock";
  setText(byId("waits-note"), summary + verdict + cut);
  graph.ariaLabel = `Wait graph. ${summary}.`;
  show(graph, [radius, focused(), edges, processes.map(describe)], () => {
    const places = arrange(processes, deadlocks, radius);
    const weight = (edge) => (edge.deadlock ? 2 : Number(edge.from === focused()));
    const drawn = edges.toSorted((a, b) => weight(a) - weight(b)).slice(-MOST_EDGES);
    const chosen = places[focused()];
    return [
      ...drawn.map((edge) => arrow(edge, places, processes)),
      ...processes.flatMap((p, i) => node(p, i, places[i], radius)),
      chosen && svg("circle", { class: "chosen", cx: chosen.at[0], cy: chosen.at[1], r: chosen.size + 3.5 }),
    ];
  });
}

function arrange(processes, deadlocks, radius) {
  const n = processes.length;
  const large = n > MOST_LABELLED;
  const size = large ? clamp((Math.PI * radius) / n - 1, 1.5, 5) : clamp((2 * radius) / n, 9, 18);
  const ring = radius - (large ? 20 : size + 6);
  const every = labelStep((2 * Math.PI * ring) / n, 40);
  const places = processes.map((_, i) => {
    const turn = (i - 0.5) / n;
    return { at: polar(n > 1 ? ring : 0, turn), turn, size, inner: !large, outer: large && i % every === 0 };
  });
  const stuck = [...new Set(deadlocks.flatMap((deadlock) => deadlock.processes))];
  if (large && stuck.length <= MOST_INSIDE) {
    stuck.forEach((i, k) => {
      const turn = (k - 0.5) / stuck.length;
      places[i] = { at: polar(ring / 2, turn), turn, size: clamp(ring / 7, 9, 16), inner: true };
    });
  }
  return places;
}

function node(p, i, { at: [x, y], size, turn, inner, outer }, radius) {
  const [outerX, outerY] = polar(radius - 7, turn);
  return [
    svg("g", { class: `node ${p.deadlock ?? ""}`, "data-state": p.state, "data-process": i, "data-tip": describe(p) },
      svg("circle", { cx: x, cy: y, r: size }),
      inner && svg("text", { x, y }, p.label)),
    outer && svg("text", { x: outerX, y: outerY }, p.label),
  ];
}

function toward([x, y], [toX, toY], by) {
  const length = Math.hypot(toX - x, toY - y) || 1;
  return [x + ((toX - x) * by) / length, y + ((toY - y) * by) / length];
}

function arrow(edge, places, processes) {
  const from = places[edge.from];
  const to = places[edge.to];
  const attributes = {
    class: `edge ${edge.deadlock ?? ""} ${edge.from === focused() ? "own" : ""}`,
    "data-tip": `${who(processes[edge.from])} waits for ${to ? who(processes[edge.to]) : "any"}`,
  };
  if (edge.to === ANY || edge.to === edge.from) {
    const inward = (by) => toward(from.at, [0, 0.1], from.size + by);
    const [x, y] = inward(34);
    return svg("g", attributes, curve(inward(2), inward(10), inward(22), 6), from.inner && svg("text", { x, y }, to ? "itself" : "any"));
  }
  // Each bends to its own side, so that two who wait for each other get two arrows.
  const [dx, dy] = [to.at[0] - from.at[0], to.at[1] - from.at[1]];
  const middle = [from.at[0] + dx / 2, from.at[1] + dy / 2];
  const near = !from.inner && !to.inner && Math.hypot(dx, dy) < 40;
  const bend = near ? toward(middle, [0, 0], dx * middle[1] > dy * middle[0] ? 30 : 18) : [middle[0] + dy * 0.14, middle[1] - dx * 0.14];
  return svg("g", attributes, curve(toward(from.at, bend, from.size + 1), bend, toward(to.at, bend, to.size + 4), from.inner ? 8 : 4));
}

function curve(start, bend, end, size) {
  const base = toward(end, bend, size);
  const [x, y] = [(base[1] - end[1]) * 0.45, (end[0] - base[0]) * 0.45];
  return [
    svg("path", { class: "shaft", d: `M${start}Q${bend} ${base}` }),
    svg("path", { class: "point", d: `M${end}L${base[0] + x},${base[1] + y} ${base[0] - x},${base[1] - y}Z` }),
  ];
}
