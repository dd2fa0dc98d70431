// The Kiviat chart: a sector for each process, filled from the middle outward by its share
// of time in each state.

import { byId, show, svg } from "./dom.js";
import { percent, stateName, timed, who } from "./format.js";
import { centre, labelStep, polar } from "./paint.js";
import { key } from "./processes.js";
import { focused, state } from "./store.js";

const HOLE = 0.22;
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
  const gap = n > 1 && n <= 32 ? 0.003 : 0;
  const turns = (i) => [i / n + gap, (i + 1) / n - gap];
  const every = labelStep((2 * Math.PI * radius) / n, 40);

  const sector = (p, i) => {
    const tip = [who(p), ...timed.map((name, k) => `${percent(p.shares[k])} ${stateName(name)}`)].join("\n");
    const [x, y] = polar(radius + 11, (i + 0.5) / n);
    let filled = 0;
    return svg("g", { class: "sector", "data-process": i, "data-tip": tip, "shape-rendering": gap ? "auto" : "crispEdges" },
      svg("path", { d: wedge(at(0), at(1), ...turns(i)) }),
      timed.map((name, k) => p.shares[k] > 0 && svg("path", { "data-state": name, d: wedge(at(filled), at((filled += p.shares[k])), ...turns(i)) })),
      i % every === 0 && svg("text", { x, y }, p.label));
  };
  show(chart, [radius, focused(), processes.map((p) => [p.label, p.shares])], () => [
    ...processes.map(sector),
    ...[0.25, 0.5, 0.75].map((share) => svg("circle", { class: "ring", r: at(share) })),
    n > 1 && svg("path", { class: "chosen", d: wedge(at(0), at(1), ...turns(focused())) }),
  ]);

  const sums = timed.map((_, k) => processes.reduce((sum, p) => sum + p.shares[k], 0));
  const total = sums.reduce((a, b) => a + b) || 1;
  const texts = timed.map((name, k) => `${percent(sums[k] / total)} ${name}`);
  show(byId("kiviat-note"), texts, () => timed.map((name, k) => key(name, texts[k])));
}
