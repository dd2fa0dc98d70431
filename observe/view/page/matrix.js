// The traffic matrix: a row for each sender, and a column for each receiver.

import { byId, setText } from "./dom.js";
import { bytes, number, plural, who } from "./format.js";
import { begin, colour, labelStep, rgb, toCanvas } from "./paint.js";
import { tips } from "./pointing.js";
import { focused, state, update } from "./store.js";

const LEFT = 38;
const TOP = 27;
const SCALE_ROOM = 66;
const canvas = byId("matrix");
let box = null;

// The server sends four numbers for each pair that has had traffic.
export function* cells() {
  const t = state.moment.traffic;
  for (let i = 0; i < t.length; i += 4) yield { from: t[i], to: t[i + 1], messages: t[i + 2], bytes: t[i + 3] };
}

export function drawMatrix() {
  const { processes } = state.moment;
  const all = [...cells()];
  const sum = (measure) => all.reduce((total, cell) => total + cell[measure], 0);
  setText(byId("matrix-note"), `${plural(sum("messages"), "message")} · ${bytes(sum("bytes"))}`);
  for (const measure of ["bytes", "messages"]) byId(`by-${measure}`).ariaPressed = measure === state.measure;

  const pen = begin(canvas);
  const side = Math.floor(Math.min(canvas.clientWidth - LEFT - SCALE_ROOM, canvas.clientHeight - TOP - 2));
  if (processes.length === 0 || side < 1) return;
  box = { x: Math.round((canvas.clientWidth - side + LEFT - SCALE_ROOM) / 2), y: TOP + Math.floor((canvas.clientHeight - TOP - side) / 2), side, cell: side / processes.length };
  const values = all.map((cell) => Math.max(cell[state.measure], 1)); // empty messages show too
  const least = values.reduce((a, b) => Math.min(a, b), Infinity);
  const most = values.reduce((a, b) => Math.max(a, b), 0);
  // Over a wide range a logarithm keeps the small visible; over a narrow one it would
  // make much of little.
  const wide = most > 20 * least;
  const heat = (value) => (wide ? 0.15 + (0.85 * Math.log(value / least)) / Math.log(most / least) : value / most);
  drawCells(pen, all, values.map(heat), processes.length);
  drawAxes(pen, processes);
  if (most > 0) drawScale(pen, wide ? least : 0, most, wide);
}

// Where pairs are more than pixels, a pixel shows the busiest of its own.
function drawCells(pen, all, heats, n) {
  const size = Math.min(n, Math.floor(box.side * devicePixelRatio));
  const hottest = new Float32Array(size * size);
  all.forEach((cell, i) => {
    const at = Math.floor((cell.from * size) / n) * size + Math.floor((cell.to * size) / n);
    hottest[at] = Math.max(hottest[at], heats[i]);
  });
  const [low, high] = [rgb("heat-low"), rgb("heat-high")];
  const image = new ImageData(size, size);
  hottest.forEach((heat, at) => heat > 0 && image.data.set([...low.map((c, k) => c + (high[k] - c) * heat), 255], 4 * at));
  pen.fillStyle = colour("faint");
  pen.fillRect(box.x, box.y, box.side, box.side);
  pen.drawImage(toCanvas(image), box.x, box.y, box.side, box.side);
  pen.fillStyle = colour("panel");
  for (let i = 1; i < n && box.cell >= 8; i++) {
    pen.fillRect(box.x + Math.round(i * box.cell) - 1, box.y, 1, box.side);
    pen.fillRect(box.x, box.y + Math.round(i * box.cell) - 1, box.side, 1);
  }
}

function drawAxes(pen, processes) {
  pen.fillStyle = colour("muted");
  for (let i = 0; i < processes.length; i += labelStep(box.cell, processes.length > 100 ? 30 : 18)) {
    const along = (i + 0.5) * box.cell;
    pen.textAlign = "center";
    pen.fillText(processes[i].label, box.x + along, box.y - 9);
    pen.textAlign = "right";
    pen.fillText(processes[i].label, box.x - 6, box.y + along);
  }
  pen.textAlign = "center";
  pen.fillText("to", box.x + box.side / 2, box.y - TOP + 5);
  pen.save();
  pen.rotate(-Math.PI / 2);
  pen.fillText("from", -box.y - box.side / 2, box.x - (processes.length > 100 ? 32 : 26));
  pen.restore();
  pen.fillStyle = colour("ink");
  const [start, length] = [focused() * box.cell, Math.max(box.cell - 1, 2)];
  pen.fillRect(box.x - 3, box.y + start, 2, length);
  pen.fillRect(box.x + start, box.y - 3, length, 2);
}

function drawScale(pen, least, most, logarithmic) {
  const x = box.x + box.side + 8;
  const ramp = pen.createLinearGradient(0, box.y + box.side * (logarithmic ? 1 / 0.85 : 1), 0, box.y);
  ramp.addColorStop(0, colour("heat-low"));
  ramp.addColorStop(1, colour("heat-high"));
  pen.fillStyle = ramp;
  pen.fillRect(x, box.y, 6, box.side);
  const print = state.measure === "bytes" ? bytes : number;
  pen.fillStyle = colour("muted");
  pen.textAlign = "left";
  pen.fillText(print(most), x + 10, box.y + 5);
  pen.fillText(print(least), x + 10, box.y + box.side - 5);
  if (logarithmic) pen.fillText("log", x + 10, box.y + box.side / 2);
}

function pairAt(x, y) {
  const pair = box && [y - box.y, x - box.x].map((along) => Math.floor(along / box.cell));
  return pair?.every((i) => state.moment.processes[i]) ? pair : null;
}

tips(canvas, (x, y) => {
  const pair = pairAt(x, y);
  if (!pair) return "";
  const cell = [...cells()].find(({ from, to }) => from === pair[0] && to === pair[1]);
  const [from, to] = pair.map((i) => who(state.moment.processes[i]));
  return `${from} to ${to}\n${cell ? `${plural(cell.messages, "message")}, ${bytes(cell.bytes)}` : "nothing"}`;
});

canvas.addEventListener("click", (event) => update({ focus: pairAt(event.offsetX, event.offsetY)?.[0] ?? state.focus }));
for (const measure of ["bytes", "messages"]) byId(`by-${measure}`).addEventListener("click", () => update({ measure }));
