// Moves the timeline's cursor and window, by pointer and by keyboard.

import { byId } from "./dom.js";
import { clamp } from "./format.js";
import { cursorAt, GUTTER, lanes, RULER, timeWindow } from "./lanes.js";
import { focused, state, update } from "./store.js";

const NARROWEST_NS = 100;
const DRAG_PIXELS = 4;
const canvas = byId("timeline");
const scroller = byId("lanes");

function setWindow(from, length) {
  const { end } = state.moment;
  length = Math.round(Math.max(length, NARROWEST_NS));
  from = Math.round(clamp(from, 0, end - length));
  update({ window: length >= end ? null : [from, from + length] });
}

function zoom(factor, about) {
  const [from, to] = timeWindow();
  about ??= cursorAt() >= from && cursorAt() <= to ? cursorAt() : (from + to) / 2;
  factor = Math.max(factor, NARROWEST_NS / (to - from));
  setWindow(about - (about - from) * factor, (to - from) * factor);
}

// The window follows a cursor that leaves it.
function setCursor(t) {
  const [from, to] = timeWindow();
  update({ cursor: t === null ? null : Math.round(clamp(t, 0, state.moment.end)) });
  if (cursorAt() < from || cursorAt() > to) setWindow(cursorAt() - (to - from) / 2, to - from);
}

function step(share) {
  const [from, to] = timeWindow();
  setCursor(cursorAt() + (to - from) * share);
}

function choose(process) {
  const { n, y, row, height } = lanes();
  update({ focus: clamp(process, 0, n - 1) });
  const top = y(state.focus) - RULER;
  scroller.scrollTop += top - clamp(top, 0, height - row);
}

const fit = () => update({ window: null });

const keys = {
  ArrowLeft: (event) => step(event.shiftKey ? -0.1 : -0.01),
  ArrowRight: (event) => step(event.shiftKey ? 0.1 : 0.01),
  ArrowUp: () => choose(focused() - 1),
  ArrowDown: () => choose(focused() + 1),
  Home: () => setCursor(0),
  End: () => setCursor(null),
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  0: fit,
};

scroller.addEventListener("keydown", (event) => {
  if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  keys[event.key](event);
});

scroller.addEventListener("scroll", () => update());

// Over the ranks' numbers the wheel scrolls the rows.
canvas.addEventListener("wheel", (event) => {
  if (event.offsetX < GUTTER) return;
  event.preventDefault();
  const { from, to, width, timeAt } = lanes();
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) setWindow(from + (event.deltaX / width) * (to - from), to - from);
  else zoom(2 ** (clamp(event.deltaY * (event.deltaMode ? 30 : 1), -200, 200) / 200), timeAt(event.offsetX));
}, { passive: false });

// A drag on the ruler or of the cursor moves the cursor, and any other pans.
let drag = null;

const point = (x) => setCursor(clamp(lanes().timeAt(x), ...timeWindow()));

canvas.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  const start = lanes();
  const scrubs = event.offsetY < RULER || Math.abs(event.offsetX - start.x(cursorAt())) < DRAG_PIXELS;
  drag = { start, scrubs, x: event.offsetX, moved: false };
  canvas.setPointerCapture(event.pointerId);
});

canvas.addEventListener("pointermove", (event) => {
  if (!drag) return;
  drag.moved ||= Math.abs(event.offsetX - drag.x) >= DRAG_PIXELS;
  const { from, to, timeAt } = drag.start;
  if (drag.scrubs) point(event.offsetX);
  else if (drag.moved) setWindow(from + timeAt(drag.x) - timeAt(event.offsetX), to - from);
});

canvas.addEventListener("pointerup", (event) => {
  if (!drag || drag.moved) return;
  const process = lanes().processAt(event.offsetY);
  if (state.moment.processes[process]) update({ focus: process });
  if (event.offsetX >= GUTTER) point(event.offsetX);
});

canvas.addEventListener("lostpointercapture", () => (drag = null));

byId("zoom-in").addEventListener("click", () => zoom(0.5));
byId("zoom-out").addEventListener("click", () => zoom(2));
byId("fit").addEventListener("click", fit);
byId("latest").addEventListener("click", () => setCursor(null));
byId("tall").addEventListener("click", () => update({ tall: !state.tall }));
