// Fetches what the state calls for, and draws every view.

import "./actions.js";
import "./enlarge.js";
import "./pointing.js";
import "./steering.js";
import { drawDatatypes } from "./datatypes.js";
import { byId, setText } from "./dom.js";
import { feed } from "./feed.js";
import { drawFocus } from "./focus.js";
import { drawGroups } from "./groups.js";
import { drawHeader } from "./header.js";
import { drawKiviat } from "./kiviat.js";
import { stripQuery } from "./lanes.js";
import { drawMatrix } from "./matrix.js";
import { drawProcesses } from "./processes.js";
import { state, subscribe, update } from "./store.js";
import { drawTimeline } from "./timeline.js";
import { drawWaits } from "./waits.js";

const REFRESH_MS = 500;

// Those that take room from the others come first.
const views = [drawHeader, drawProcesses, drawWaits, drawMatrix, drawKiviat, drawTimeline, drawFocus, drawGroups, drawDatatypes];

const fetchMoment = feed("moment", "moment", () => ({ at: state.cursor ?? "", focus: state.focus ?? "" }));
const fetchStrip = feed("strip", "timeline", stripQuery);

subscribe(() => {
  byId("trouble").hidden = !state.trouble;
  setText(byId("trouble"), state.trouble);
  fetchMoment();
  // A live job has no processes until its first snapshot has come.
  const loading = !state.moment || (state.moment.source === "live" && state.moment.processes.length === 0 && state.moment.revision === 0);
  byId("loading").hidden = !loading || Boolean(state.trouble);
  if (loading) return;
  document.querySelector("main").hidden = false;
  for (const draw of views) draw();
  fetchStrip();
});

setInterval(() => {
  if (document.hidden || !state.moment?.changing) return;
  fetchMoment(true);
}, REFRESH_MS);

addEventListener("resize", () => update());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => update());
update();
