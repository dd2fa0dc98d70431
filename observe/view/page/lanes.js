// The timeline's geometry: where a time and a process lie on its canvas.

import { byId } from "./dom.js";
import { clamp, time } from "./format.js";
import { focused, state } from "./store.js";

export const GUTTER = 34;
export const RULER = 22;
export const TALL_ROW = 18;
const THINNEST_ROW = 0.5;
const TALLEST_ROW = 72;
const MOST_PIXELS = 4096; // and rows, as the server has it
const scroller = byId("lanes");

export const timeWindow = () => state.window ?? [0, Math.max(state.moment.end, 1)];

export const cursorAt = () => state.cursor ?? state.moment.latest;

export function cursorText(ns) {
  const [from, to] = timeWindow();
  return time(ns, (to - from) / 1000, to);
}

export function lanes() {
  const n = state.moment.processes.length;
  const [from, to] = timeWindow();
  const width = Math.max(scroller.clientWidth - GUTTER, 1);
  const height = Math.max(scroller.clientHeight - RULER, 1);
  const row = clamp(height / n < TALL_ROW ? Math.floor((64 * height) / n) / 64 : Math.floor(height / n), state.tall ? TALL_ROW : THINNEST_ROW, TALLEST_ROW);
  const top = RULER - Math.round(scroller.scrollTop);
  const first = clamp(Math.floor(scroller.scrollTop / row), 0, Math.max(n - 1, 0));
  return {
    n, from, to, width, height, row, first,
    count: Math.min(Math.ceil(height / row) + 1, n - first),
    x: (t) => GUTTER + ((t - from) / (to - from)) * width,
    y: (process) => top + process * row,
    timeAt: (x) => from + ((x - GUTTER) / width) * (to - from),
    processAt: (y) => (y < RULER ? -1 : Math.floor((y - top) / row)),
  };
}

// The revision is there so that new data makes it a new query.
export function stripQuery() {
  const { from, to, width, first, count, row } = lanes();
  return { from, to, width: Math.min(width, MOST_PIXELS), first, rows: Math.min(count, MOST_PIXELS), labels: row >= TALL_ROW, focus: focused(), revision: state.moment.revision };
}
