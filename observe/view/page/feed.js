// Keeps one field of the state in step with the server. One request is out at a time, so
// dragging asks for where the pointer is, not for everywhere that it has been.

import { get } from "./api.js";
import { update } from "./store.js";

// The function that feed returns fetches if query() has changed, or if told to anyway.
export function feed(field, path, query) {
  let asked = null;
  let busy = false;
  return async (anyway = false) => {
    if (anyway) asked = null;
    const key = JSON.stringify(query());
    if (busy || key === asked) return;
    [busy, asked] = [true, key];
    try {
      update({ [field]: await get(path, query()), trouble: "" });
    } catch (error) {
      update({ trouble: error.message });
    }
    busy = false;
  };
}
