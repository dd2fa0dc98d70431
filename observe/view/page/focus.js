// One process in full: its calls, the messages that wait for it, its time and its traffic.

import { byId, html, show } from "./dom.js";
import { bytes, number, percent, plural, stateName, timed } from "./format.js";
import { cells } from "./matrix.js";
import { key } from "./processes.js";
import { state } from "./store.js";

const MOST_PEERS = 6;

const heading = (text) => html("h3", {}, text);
const aside = (text) => html("p", { class: "muted" }, text);
const facts = (pairs) => html("dl", {}, pairs.flatMap(([name, value]) => [html("dt", {}, name), fact(name, value)]));

// A source line shows its last folder, and its whole path as a tip.
const fact = (name, value) =>
  name === "Source" ? html("dd", { "data-tip": value }, html("code", {}, value.split("/").slice(-2).join("/"))) : html("dd", {}, value);

// Leaves out the columns that are empty.
function table(names, rows) {
  const used = (_, i) => rows.some((row) => row[i]);
  return html("table", {},
    html("tr", {}, names.filter(used).map((name) => html("th", { scope: "col" }, name))),
    rows.map((row) => html("tr", {}, row.filter(used).map((text) => html("td", { "data-tip": text ?? "" }, text)))));
}

export function drawFocus() {
  const { focus, processes } = state.moment;
  if (!focus) return show(byId("focus"), null, () => [aside("No process yet.")]);
  const p = processes[focus.index];
  const peers = peersOf(focus.index);
  const shares = p.shares.map(percent);
  show(byId("focus"), [focus, p.state, shares, peers], () => [
    html("div", { class: "head" },
      html("h2", {}, p.ranked ? `Rank ${p.label}` : p.name),
      html("span", { class: "pill", "data-state": p.state }, stateName(p.state))),
    facts([...focus.facts, ["Time so far", html("span", { class: "legend" }, timed.map((name, i) => key(name, shares[i])))]]),
    ...focus.calls.flatMap((call) => [heading(call.title), facts(call.facts)]),
    focus.calls_cut > 0 && aside(`… and ${number(focus.calls_cut)} more calls`),
    heading("Messages waiting"),
    focus.unreceived.length === 0 ? aside("None.") : table(
      ["Count", "From", "Tag", "Size", "Group", "Type"],
      focus.unreceived.map((m) => [number(m.count), m.from, m.tag, bytes(m.size), m.group, m.datatype])),
    focus.unreceived_cut > 0 && aside(`… and ${number(focus.unreceived_cut)} more`),
    heading("Traffic so far"),
    peers.length === 0 ? aside("None.") : table(["Peer", "Sent", "Received"], peers.slice(0, MOST_PEERS)),
    peers.length > MOST_PEERS && aside(`… and ${number(peers.length - MOST_PEERS)} more, with less`),
  ]);
}

// The rows of the table of traffic, the busiest peer first.
function peersOf(index) {
  const peers = new Map();
  const none = { messages: 0, bytes: 0 };
  const note = (peer, side, cell) => peers.set(peer, { sent: none, received: none, ...peers.get(peer), [side]: cell });
  for (const cell of cells()) {
    if (cell.from === index) note(cell.to, "sent", cell);
    if (cell.to === index) note(cell.from, "received", cell);
  }
  const total = ([, { sent, received }]) => sent[state.measure] + received[state.measure];
  const figures = (cell) => (cell.messages ? `${bytes(cell.bytes)}, ${plural(cell.messages, "msg")}` : "–");
  return [...peers]
    .sort((a, b) => total(b) - total(a) || a[0] - b[0])
    .map(([peer, { sent, received }]) => [state.moment.processes[peer].label, figures(sent), figures(received)]);
}
