// Every process, coloured by state: cards for a few, and tiles for many.

import { byId, html, show } from "./dom.js";
import { clamp, number, plural, signs, stateName, who } from "./format.js";
import { focused, state, update } from "./store.js";

const MOST_CARDS = 12;
const list = byId("processes");

export const key = (name, text) =>
  html("span", {}, html("span", { class: "sign", "data-state": name, "data-tip": stateName(name), role: "img", "aria-label": stateName(name) }, signs[name]), text);

// A launcher's name for a rank, [[job],rank], says less than its program's does.
const title = (p) => (p.name.startsWith("[[") && p.program) || p.name;

const doing = (p) => p.doing || stateName(p.state);

export const describe = (p) =>
  [
    p.ranked ? `${who(p)} · ${p.name}` : p.name,
    p.doing ? `${stateName(p.state)}: ${p.doing}` : stateName(p.state),
    p.deadlock && `in a ${p.deadlock} deadlock`,
    p.waiting > 0 && `${plural(p.waiting, "message")} waiting`,
  ].filter(Boolean).join("\n");

export function drawProcesses() {
  const { processes } = state.moment;
  document.body.classList.toggle("many", processes.length > MOST_CARDS);
  // The tiles last from one moment to the next, and so does the keyboard's place.
  show(list, processes.length, () => processes.map((_, i) => html("div", { class: "process", role: "option", "data-process": i })));
  processes.forEach((p, i) => {
    const tile = list.children[i];
    tile.ariaSelected = i === focused();
    tile.tabIndex = i === focused() ? 0 : -1;
    show(tile, [describe(p), p.label, title(p)], () => {
      Object.assign(tile.dataset, { state: p.state, deadlock: p.deadlock ?? "", tip: describe(p) });
      tile.ariaLabel = describe(p);
      return [
        html("span", { class: "rank", "data-sign": signs[p.state] }, p.label),
        html("span", { class: "name" }, title(p)),
        p.waiting > 0 && html("span", { class: "count" }, p.waiting > 999 ? `${Math.floor(p.waiting / 1000)}k` : `${p.waiting}`),
        html("span", { class: "doing" }, doing(p)),
      ];
    });
  });
  drawLegend(processes);
}

function drawLegend(processes) {
  const counts = Object.keys(signs).map((name) => [name, processes.filter((p) => p.state === name).length]);
  const waiting = processes.reduce((sum, p) => sum + p.waiting, 0);
  show(byId("legend"), [counts, waiting], () => [
    ...counts.map(([name, n]) => n > 0 && key(name, `${n} ${stateName(name)}`)),
    html("span", {}, html("span", { class: "count" }, number(waiting)), waiting === 1 ? "message waiting" : "messages waiting"),
  ]);
}

list.addEventListener("keydown", (event) => {
  const tiles = [...list.children];
  const columns = tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop).length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -Infinity, End: Infinity }[event.key];
  if (!step) return;
  event.preventDefault();
  update({ focus: clamp(focused() + step, 0, tiles.length - 1) });
  tiles[state.focus].focus();
});
