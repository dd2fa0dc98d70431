// The Kiviat chart: a sector for each process, filled from the middle outward by its share
// of time in each state.

import { byId, show, svg } from "./dom.js";
import { percent, stateName, timed, who } from "./format.js";
import { centre, labelStep, polar } from "./paint.js";
import { key } from "./processes.js";
import { focused, state } from "./store.js";

const HOLE = 0.22;
const MOST_SPOKES = 32;
const chart = byId("kiviat");

// Two arcs a side, as one cannot go all the way round.
function wedge(inner, outer, from, to) {
  const arc = (radius, sweep, turn) => `A${radius},${radius} 0 0 ${sweep} ${polar(radius, turn)}`;
  const half = (from + to) / 2;
  return `M${polar(outer, from)}${arc(outer, 1, half)}${arc(outer, 1, to)}L${polar(inner, to)}${arc(inner, 0, half)}${arc(inner, 0, from)}Z`;
}

export function drawKiviat() {
  const { processes } = state.moment;
  const n = processes.length;
  const radius = centre(chart) - 18;
  const at = (share) => radius * (HOLE + (1 - HOLE) * share);
  const turns = (i) => [(i - 1) / n, i / n];
  const every = labelStep((2 * Math.PI * radius) / n, 40);

  const sector = (p, i) => {
    const tip = [who(p), ...timed.map((name, k) => `${percent(p.shares[k])} ${stateName(name)}`)].join("\n");
    const [x, y] = polar(radius + 11, (i - 0.5) / n);
    return svg("g", { class: "sector", "data-process": i, "data-tip": tip },
      svg("path", { d: wedge(at(0), at(1), ...turns(i)) }),
      i % every === 0 && svg("text", { x, y }, p.label));
  };
  // A state is one path, so that no seam shows between sectors. Each lies over the next.
  const reach = (p, k) => at(p.shares.slice(0, k + 1).reduce((a, b) => a + b));
  const layer = (name, k) =>
    svg("path", { class: "layer", "data-state": name, d: processes.map((p, i) => (p.shares[k] > 0 ? wedge(at(0), reach(p, k), ...turns(i)) : "")).join("") });
  show(chart, [radius, focused(), processes.map((p) => [p.label, p.shares])], () => [
    svg("path", { class: "layer", d: wedge(at(0), at(1), 0, 1) }),
    ...timed.map(layer).reverse(),
    ...processes.map(sector),
    ...[0.25, 0.5, 0.75].map((share) => svg("circle", { class: "ring", r: at(share) })),
    n > 1 && n <= MOST_SPOKES && svg("path", { class: "spokes", d: processes.map((_, i) => `M0,0L${polar(radius + 1, i / n)}`).join("") }),
    n > 1 && svg("path", { class: "chosen", d: wedge(at(0), at(1), ...turns(focused())) }),
  ]);

  const sums = timed.map((_, k) => processes.reduce((sum, p) => sum + p.shares[k], 0));
  const total = sums.reduce((a, b) => a + b) || 1;
  const texts = timed.map((name, k) => `${percent(sums[k] / total)} ${name}`);
  show(byId("kiviat-note"), texts, () => timed.map((name, k) => key(name, texts[k])));
}
