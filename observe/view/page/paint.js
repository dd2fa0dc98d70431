// What the drawn views share: the theme's colours, sharp canvases and points on circles.

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export const rgb = (name) => [1, 3, 5].map((i) => parseInt(colour(name).slice(i, i + 2), 16));

// Clears a canvas, and returns a context that counts in CSS pixels.
export function begin(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "10px system-ui, sans-serif";
  pen.textBaseline = "middle";
  pen.imageSmoothingEnabled = false;
  return pen;
}

export function toCanvas(image) {
  const canvas = new OffscreenCanvas(image.width, image.height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// How many items to step from one label to the next, so that labels are room apart.
export const labelStep = (itemSize, room) => 2 ** Math.max(0, Math.ceil(Math.log2(room / itemSize)));

// Puts an SVG's origin in its middle, and returns the radius that fits.
export function centre(node) {
  const { clientWidth: width, clientHeight: height } = node.parentNode;
  node.setAttribute("viewBox", `${-width / 2} ${-height / 2} ${width} ${height}`);
  return Math.max(Math.min(width, height) / 2, 40);
}

// The point at a share of a full turn, clockwise from the top.
export const polar = (radius, turn) => [radius * Math.sin(2 * Math.PI * turn), -radius * Math.cos(2 * Math.PI * turn)];
