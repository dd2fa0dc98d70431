// Tips, and clicks that choose a process. Any element can ask for them with data-tip and
// data-process.

import { byId } from "./dom.js";
import { clamp } from "./format.js";
import { update } from "./store.js";

const tip = byId("tip");
const drawn = new WeakMap();

// Gives a canvas tips: describe returns the text for a point in it.
export const tips = (canvas, describe) => drawn.set(canvas, describe);

addEventListener("pointermove", (event) => {
  const text = drawn.get(event.target)?.(event.offsetX, event.offsetY) ?? event.target.closest?.("[data-tip]")?.dataset.tip;
  tip.hidden = !text || event.buttons !== 0;
  if (tip.hidden) return;
  tip.textContent = text;
  const below = event.clientY + 16;
  tip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : event.clientY - tip.offsetHeight - 8}px`;
});

for (const name of ["pointerleave", "keydown", "wheel"]) {
  document.documentElement.addEventListener(name, () => (tip.hidden = true), { passive: true });
}

// Not on click: a refresh may replace the element before the button comes up.
addEventListener("pointerdown", (event) => {
  const chosen = event.target.closest?.("[data-process]");
  if (chosen) update({ focus: Number(chosen.dataset.process) });
});
