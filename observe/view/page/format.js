// Numbers and states as people read them.

export const clamp = (x, low, high) => Math.min(Math.max(x, low), high);

export const number = (n) => n.toLocaleString("en-US");

export const plural = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`);

export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const i = clamp(Math.floor(Math.log2(n) / 10), 0, units.length - 1);
  const scaled = n / 1024 ** i;
  return `${scaled >= 100 ? Math.round(scaled) : Number(scaled.toPrecision(3))}${units[i]}`;
}

// Prints ns in the unit that suits scale, with digits enough to tell step apart.
export function time(ns, step = ns / 100, scale = ns) {
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => scale >= size) ?? [1, "ns"];
  const digits = clamp(Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9), 0, 9);
  return `${(ns / size).toFixed(digits)}${unit}`;
}

// The states that time is shared among, in the order of the server's lists.
export const timed = ["running", "library", "blocked"];

export const signs = { running: "▸", library: "◆", blocked: "■", "not started": "○", ended: "✓", missing: "✕", unknown: "?" };

export const stateName = (state) => (state === "library" ? "in the library" : state);

export const who = (process) => (process.ranked ? `rank ${process.label}` : process.name);

// Prints whole numbers in their order, with runs as 0–3.
export function ranges(list) {
  const runs = [];
  for (const n of list) {
    if (runs.at(-1)?.[1] === n - 1) runs.at(-1)[1] = n;
    else runs.push([n, n]);
  }
  const texts = runs.map(([from, to]) => (from === to ? `${from}` : `${from}–${to}`));
  return texts.length > 5 ? `${texts.slice(0, 3).join(", ")} … ${texts.at(-1)}` : texts.join(", ");
}
