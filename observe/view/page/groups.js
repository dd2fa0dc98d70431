// The groups, each with its members: in the order of their ranks there, or in a large job
// as their places on a bar of all processes.

import { byId, html, show, svg } from "./dom.js";
import { number, ranges, stateName, who } from "./format.js";
import { state } from "./store.js";

const MOST_CHIPS = 12;

export function drawGroups() {
  const { groups, groups_cut: cut, processes } = state.moment;
  const about = (index, rank) => {
    const p = processes[index];
    if (!p) return { "data-state": "unknown", "data-tip": `member ${rank} is not shown here` };
    return { "data-state": p.state, "data-process": index, "data-tip": `member ${rank} is ${who(p)}\n${stateName(p.state)}` };
  };
  const chip = (index, rank) => html("span", about(index, rank), processes[index]?.label ?? "?");
  const slot = (index, rank) => index >= 0 && svg("rect", { ...about(index, rank), x: index, width: 1, height: 1 });
  const item = ({ name, members }) =>
    html("div", { class: "item" },
      html("p", {},
        html("span", { "data-tip": name }, name),
        html("span", { class: "muted" }, `${members.length} of ${processes.length}: ${ranges(members.filter((i) => i >= 0))}`)),
      processes.length <= MOST_CHIPS
        ? html("div", { class: "members" }, members.map(chip))
        : svg("svg", { class: "bar", viewBox: `0 0 ${processes.length} 1`, preserveAspectRatio: "none" }, members.map(slot)));
  show(byId("groups"), [groups, cut, processes.map((p) => p.state)], () => [
    ...groups.map(item),
    groups.length === 0 && html("p", { class: "muted" }, "None."),
    cut > 0 && html("p", { class: "muted" }, `… and ${number(cut)} more`),
  ]);
}
