// The groups, each with its members in the order of their ranks there.

import { byId, html, show } from "./dom.js";
import { number, ranges, stateName, who } from "./format.js";
import { state } from "./store.js";

export function drawGroups() {
  const { groups, groups_cut: cut, processes } = state.moment;
  const member = (index, rank) => {
    const p = processes[index];
    if (!p) return html("span", { "data-state": "unknown", "data-tip": `member ${rank} is not shown here` }, "?");
    return html("span", { "data-state": p.state, "data-process": index, "data-tip": `member ${rank} is ${who(p)}\n${stateName(p.state)}` }, p.label);
  };
  const item = ({ name, members }) =>
    html("div", { class: "item" },
      html("p", {},
        html("span", { "data-tip": name }, name),
        html("span", { class: "muted" }, `${members.length} of ${processes.length}: ${ranges(members.filter((i) => i >= 0))}`)),
      html("div", { class: "members" }, members.map(member)));
  show(byId("groups"), [groups, cut, processes.map((p) => p.state)], () => [
    ...groups.map(item),
    groups.length === 0 && html("p", { class: "muted" }, "None."),
    cut > 0 && html("p", { class: "muted" }, `… and ${number(cut)} more`),
  ]);
}
