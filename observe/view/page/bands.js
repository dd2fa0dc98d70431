// Turns the server's shares of each state per pixel into an image. A pixel's column is
// stacked by those shares: a blend would make colours that stand for no state.

import { timed } from "./format.js";
import { colour, rgb, toCanvas } from "./paint.js";

const decoded = new WeakMap();
let last = {};

// Three bytes for each pixel of a row, in the order of timed. 255 is the whole pixel.
export function sharesOf(row) {
  if (!decoded.has(row)) {
    const text = atob(row.pixels);
    const shares = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) shares[i] = text.charCodeAt(i);
    decoded.set(row, shares);
  }
  return decoded.get(row);
}

// Each row is pitch pixels from the next, and has a margin above and below.
export function bands(strip, pitch, margin) {
  const key = [pitch, margin, colour("running")].join();
  if (last.strip !== strip || last.key !== key) last = { strip, key, canvas: toCanvas(paint(strip, pitch, margin)) };
  return last.canvas;
}

function paint({ rows, width }, pitch, margin) {
  const image = new ImageData(width, rows.length * pitch);
  const pixels = new Uint32Array(image.data.buffer);
  const inks = new Uint32Array(Uint8Array.from(timed.flatMap((name) => [...rgb(name), 255])).buffer);
  const height = pitch - 2 * margin;
  rows.forEach((row, r) => {
    const shares = sharesOf(row);
    const bottom = r * pitch + margin + height - 1;
    for (let x = 0; x < width; x++) {
      // A thin row has few levels, so the rounding varies from pixel to pixel.
      const dither = height < 8 ? (x * 0.618 + r * 0.414) % 1 : 0.5;
      for (let k = 0, y = 0, sum = 0; k < inks.length; k++) {
        sum += shares[3 * x + k];
        const top = Math.min(Math.floor((sum * height) / 255 + dither), height);
        for (; y < top; y++) pixels[(bottom - y) * width + x] = inks[k];
      }
    }
  });
  return image;
}
