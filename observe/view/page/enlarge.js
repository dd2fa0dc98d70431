// Lets one chart, or the timeline, take the room of the other charts.

import { update } from "./store.js";

const buttons = document.querySelectorAll(".enlarge");

function enlarge(chosen) {
  for (const button of buttons) {
    button.ariaPressed = button === chosen;
    button.closest("section").classList.toggle("enlarged", button === chosen);
  }
  update();
}

for (const button of buttons) button.addEventListener("click", () => enlarge(button.ariaPressed === "true" ? null : button));
addEventListener("keydown", (event) => event.key === "Escape" && enlarge(null));
