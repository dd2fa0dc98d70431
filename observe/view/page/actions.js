// The buttons that act: snapshot, save the trace, and end the job.

import { post } from "./api.js";
import { byId, html, setText } from "./dom.js";
import { update } from "./store.js";

// The browser tells nobody when it has read a download's blob.
const BLOB_LIFE_MS = 60_000;

async function act(button, doing, work) {
  button.disabled = true;
  setText(byId("said"), doing);
  setText(byId("said"), await work().catch((error) => error.message));
  button.disabled = false;
}

async function download(path, name) {
  const href = URL.createObjectURL(await (await post(path)).blob());
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), BLOB_LIFE_MS);
  return `Saved ${name}`;
}

byId("snapshot").addEventListener("click", () => {
  update({ cursor: null });
  act(byId("snapshot"), "Taking a snapshot…", () => download("snapshot", "spindle-snapshot.json"));
});

byId("save").addEventListener("click", () => act(byId("save"), "Saving the trace…", () => download("trace", "spindle-trace.json")));

byId("end").addEventListener("click", () => byId("confirm").showModal());
byId("keep").addEventListener("click", () => byId("confirm").close());
byId("really-end").addEventListener("click", () => {
  byId("confirm").close();
  act(byId("end"), "Ending the job…", () => post("end").then(() => "The job has ended"));
});
