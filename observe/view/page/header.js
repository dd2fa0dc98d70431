// What is shown and as of when, and any deadlock or holdup.

import { byId, html, setText, show } from "./dom.js";
import { plural } from "./format.js";
import { cursorText } from "./lanes.js";
import { state } from "./store.js";

export function drawHeader() {
  const m = state.moment;
  document.title = `${m.deadlocks.length ? "Deadlock · " : ""}${m.title} · Spindle`;
  setText(byId("title"), m.title);
  setText(byId("source"), m.source);
  byId("source").hidden = false;
  byId("source").dataset.state = m.source === "live" ? "running" : "ended";
  const latest = m.source === "live" ? "now" : "at the end";
  const when = state.cursor === null && m.at === m.end ? latest : `at ${cursorText(m.at)}`;
  setText(byId("when"), `${plural(m.processes.length, "process", "processes")} · ${when}`);
  setText(byId("notes"), m.notes.join(" "));
  byId("snapshot").hidden = m.source !== "live";
  byId("save").hidden = false;
  byId("end").hidden = !m.can_end;
  show(byId("deadlocks"), [m.deadlocks, m.holdups], () => [...m.deadlocks.map(explain), ...m.holdups.map(heldUp)]);
}

const heldUp = (text) => html("div", { class: "holdup" }, html("p", {}, html("strong", {}, "Held up"), text));

const explain = (deadlock) =>
  html("div", { class: deadlock.certain ? "certain" : "possible" },
    html("p", {}, html("strong", {}, deadlock.certain ? "Deadlock" : "Possible deadlock"), deadlock.text),
    html("p", { class: "hints" }, (deadlock.hints ?? []).map((hint) => html("span", {}, hint))));
