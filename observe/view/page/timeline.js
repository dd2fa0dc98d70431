// Draws the timeline. Until the server answers for a new window, the last strip is drawn
// stretched to it.

import { bands, marginOf, sharesOf } from "./bands.js";
import { byId, setText } from "./dom.js";
import { clamp, percent, plural, stateName, time, timed, who } from "./format.js";
import { cursorAt, cursorText, GUTTER, lanes, RULER, TALL_ROW } from "./lanes.js";
import { begin, colour, labelStep } from "./paint.js";
import { tips } from "./pointing.js";
import { focused, state } from "./store.js";

const canvas = byId("timeline");
const scroller = byId("lanes");

export function drawTimeline() {
  const { strip, moment } = state;
  setText(byId("arrows-note"), strip ? arrowsNote(strip) : "");
  byId("lanes-height").style.height = `${Math.max(RULER + lanes().n * lanes().row, scroller.clientHeight)}px`;
  canvas.style.height = `${scroller.clientHeight}px`;
  const l = lanes();
  byId("tall").hidden = l.n * TALL_ROW <= l.height;
  byId("tall").ariaPressed = state.tall;
  byId("latest").ariaPressed = state.cursor === null;
  setText(byId("latest"), moment.source === "live" ? "Now" : "End");
  Object.assign(scroller, { ariaValueMax: moment.end, ariaValueNow: cursorAt(), ariaValueText: cursorText(cursorAt()) });

  const pen = begin(canvas);
  within(pen, [GUTTER, RULER, l.width, l.height], () => strip?.rows.length && drawStrip(pen, l, strip));
  within(pen, [0, RULER, GUTTER, l.height], () => drawRanks(pen, l));
  drawRuler(pen, l);
  drawCursor(pen, l);
}

function arrowsNote({ messages, arrows }) {
  if (messages === 0) return "";
  const all = `${plural(messages, "message")} in view`;
  if (arrows.length === messages) return all;
  if (arrows.length === 0) return `${all} · zoom in for arrows`;
  return `${all} · arrows only for ${who(state.moment.processes[focused()])}`;
}

function within(pen, box, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(...box);
  pen.clip();
  draw();
  pen.restore();
}

function drawStrip(pen, l, strip) {
  const [image, top, height] = [bands(strip, l.row), l.y(strip.first), strip.rows.length * l.row];
  pen.drawImage(image, l.x(strip.from), top, l.x(strip.to) - l.x(strip.from), height);
  // A live job's end moves on before its strip has come, and the last states stand until then.
  if (state.moment.source === "live" && state.window === null && strip.to < l.to) {
    const left = Math.floor(l.x(strip.to));
    pen.imageSmoothingEnabled = false;
    pen.drawImage(image, image.width - 1, 0, 1, image.height, left, top, l.x(l.to) - left, height);
  }
  pen.strokeStyle = colour("ink");
  pen.fillStyle = colour("ink");
  strip.arrows.forEach((arrow) => drawArrow(pen, l, arrow));
  pen.globalAlpha = 1;
  strip.rows.forEach((row, i) => {
    const y = l.y(strip.first + i);
    for (const label of l.row >= TALL_ROW ? row.labels : []) drawLabel(pen, l, label, y + Math.min(l.row / 2, marginOf(l.row) + 9));
    pen.fillStyle = colour("ink");
    for (const mark of row.marks) pen.fill(new Path2D(`M${l.x(mark.at) - 3.5},${y + Math.max(marginOf(l.row) - 6, 0)}h7l-3.5,6z`));
  });
}

function drawLabel(pen, l, label, y) {
  const left = Math.max(l.x(label.from), GUTTER) + 4;
  const room = Math.min(l.x(label.to), GUTTER + l.width) - left - 2;
  const text = [label.text, label.name].find((text) => pen.measureText(text).width <= room);
  if (!text) return;
  pen.fillStyle = colour(label.state); // over the arrows
  pen.fillRect(left, y - 6, pen.measureText(text).width, 12);
  pen.fillStyle = colour(`on-${label.state}`);
  pen.fillText(text, left, y);
}

const ends = (l, arrow) => [l.x(arrow.sent), l.y(arrow.from + 0.5), l.x(arrow.received), l.y(arrow.to + 0.5)];

function drawArrow(pen, l, arrow) {
  const [x1, y1, x2, y2] = ends(l, arrow);
  const angle = Math.atan2(y2 - y1, x2 - x1);
  const size = clamp(l.row / 3, 4, 6);
  pen.globalAlpha = (arrow.from === focused() || arrow.to === focused() ? 0.85 : 0.55) * (arrow.internal ? 0.35 : 1);
  pen.setLineDash(arrow.unreceived ? [2, 3] : []);
  pen.stroke(new Path2D(`M${x1},${y1}L${x2},${y2}`));
  const barb = (turn) => [x2 - size * Math.cos(angle + turn), y2 - size * Math.sin(angle + turn)];
  pen.fill(new Path2D(`M${x2},${y2}L${barb(0.45)}L${barb(-0.45)}z`));
}

function drawRanks(pen, l) {
  const { processes } = state.moment;
  const every = labelStep(l.row, 14);
  const write = (i, ink) => {
    pen.fillStyle = colour(ink);
    pen.fillText(processes[i].label, GUTTER - 9, Math.max(l.y(i + 0.5), l.y(0) + 5));
  };
  pen.textAlign = "right";
  for (let i = l.first; i < l.first + l.count; i++) {
    if (i % every === 0 && Math.abs(i - focused()) * l.row >= 12) write(i, "muted");
  }
  if (!processes[focused()]) return;
  pen.font = `bold ${pen.font}`;
  write(focused(), "ink");
  const margin = marginOf(l.row);
  pen.fillRect(GUTTER - 5, l.y(focused()) + margin, 3, Math.max(l.row - 2 * margin, 2));
}

function drawRuler(pen, l) {
  const least = ((l.to - l.from) / l.width) * 120;
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  const step = [1, 2, 5, 10].map((k) => k * power).find((step) => step >= least);
  for (let t = Math.ceil(l.from / step) * step; t <= l.to; t += step) {
    const x = Math.round(l.x(t));
    const text = time(t, step, l.to);
    pen.fillStyle = colour("line");
    pen.fillRect(x, 4, 1, RULER - 4);
    pen.fillStyle = colour("muted");
    const [left, right] = flag(pen, l);
    const end = x + 4 + pen.measureText(text).width;
    if ((end < left || x > right) && end < GUTTER + l.width) pen.fillText(text, x + 4, 10);
  }
}

// The left and right of the cursor's label.
function flag(pen, l) {
  if (cursorAt() < l.from || cursorAt() > l.to) return [0, 0];
  const width = pen.measureText(cursorText(cursorAt())).width + 12;
  const left = clamp(l.x(cursorAt()) - width / 2, GUTTER, GUTTER + l.width - width);
  return [left, left + width];
}

function drawCursor(pen, l) {
  const [left, right] = flag(pen, l);
  if (left === right) return;
  pen.fillStyle = colour("ink");
  pen.fillRect(clamp(Math.round(l.x(cursorAt())) - 1, GUTTER, GUTTER + l.width - 2), 10, 2, l.height + RULER);
  pen.beginPath();
  pen.roundRect(left, 1, right - left, 17, 3);
  pen.fill();
  pen.fillStyle = colour("panel");
  pen.fillText(cursorText(cursorAt()), left + 6, 10);
}

function distance([x1, y1, x2, y2], x, y) {
  const along = clamp(((x - x1) * (x2 - x1) + (y - y1) * (y2 - y1)) / ((x2 - x1) ** 2 + (y2 - y1) ** 2 || 1), 0, 1);
  return Math.hypot(x1 + along * (x2 - x1) - x, y1 + along * (y2 - y1) - y);
}

tips(canvas, (x, y) => {
  const { strip, moment } = state;
  const l = lanes();
  const process = moment.processes[l.processAt(y)];
  const row = strip?.rows[l.processAt(y) - strip.first];
  if (!process || !row || x < GUTTER) return "";
  const arrow = strip.arrows.find((arrow) => distance(ends(l, arrow), x, y) < 3);
  if (arrow && moment.processes[Math.max(arrow.from, arrow.to)]) {
    const [from, to] = [arrow.from, arrow.to].map((i) => who(moment.processes[i]));
    return `${from} to ${to}\n${arrow.text}\n${arrow.unreceived ? "never received" : `received after ${time(arrow.received - arrow.sent)}`}`;
  }
  const t = l.timeAt(x);
  const pixel = Math.floor(((t - strip.from) / (strip.to - strip.from)) * strip.width);
  const shares = timed.map((name, k) => [name, sharesOf(row)[3 * pixel + k] / 255]).filter(([, share]) => share > 0);
  const label = row.labels.find(({ from, to }) => from <= t && t < to);
  return [
    `${who(process)} at ${cursorText(t)}`,
    shares.map(([name, share]) => (share < 1 ? `${percent(share)} ` : "") + stateName(name)).join(", "),
    label && `${label.text}, for ${time(label.to - label.from)}`,
    row.marks.find((mark) => Math.abs(l.x(mark.at) - x) < 5)?.text,
  ].filter(Boolean).join("\n");
});
