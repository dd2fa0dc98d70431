// Turns the server's shares of each state per pixel into an image. A pixel's column is
// stacked by those shares, or blended where its row is too thin for that.

import { timed } from "./format.js";
import { colour, rgb, toCanvas } from "./paint.js";

const THINNEST_STACK = 8;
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

// The room above and below the band of a row.
export const marginOf = (row) => (row < THINNEST_STACK ? 0 : Math.floor(row / 6));

export function bands(strip, row) {
  const key = [row, devicePixelRatio, colour("running")].join();
  if (last.strip !== strip || last.key !== key) {
    last = { strip, key, canvas: toCanvas(row < THINNEST_STACK ? blend(strip) : stack(strip, row)) };
  }
  return last.canvas;
}

function blend({ rows, width }) {
  const image = new ImageData(width, rows.length);
  const [a, b, c] = timed.map(rgb);
  rows.forEach((row, r) => {
    const shares = sharesOf(row);
    for (let x = 0; x < width; x++) {
      const [i, at] = [3 * x, 4 * (r * width + x)];
      const sum = shares[i] + shares[i + 1] + shares[i + 2];
      for (let k = 0; k < 3; k++) image.data[at + k] = (shares[i] * a[k] + shares[i + 1] * b[k] + shares[i + 2] * c[k]) / sum;
      image.data[at + 3] = sum;
    }
  });
  return image;
}

function stack({ rows, width }, rowHeight) {
  const [pitch, margin] = [rowHeight, marginOf(rowHeight)].map((length) => Math.round(length * devicePixelRatio));
  const image = new ImageData(width, rows.length * pitch);
  const pixels = new Uint32Array(image.data.buffer);
  const inks = new Uint32Array(Uint8Array.from(timed.flatMap((name) => [...rgb(name), 255])).buffer);
  const height = pitch - 2 * margin;
  rows.forEach((row, r) => {
    const shares = sharesOf(row);
    const bottom = r * pitch + margin + height - 1;
    for (let x = 0; x < width; x++) {
      for (let k = 0, y = 0, sum = 0; k < inks.length; k++) {
        sum += shares[3 * x + k];
        for (const top = Math.round((sum * height) / 255); y < top; y++) pixels[(bottom - y) * width + x] = inks[k];
      }
    }
  });
  return image;
}
