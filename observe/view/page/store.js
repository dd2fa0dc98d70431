// The page's one state. Views read it, and are drawn again after each change.

export const state = {
  moment: null, // the server's answer for the cursor
  strip: null, // and for the timeline
  cursor: null, // ns, or null for the latest moment
  window: null, // [from, to] in ns, or null for all of the time
  focus: null, // an index into moment.processes, or null to let the server choose
  measure: "bytes",
  tall: false,
  trouble: "",
};

const listeners = [];
let due = false;

export const subscribe = (listener) => listeners.push(listener);

export function update(change = {}) {
  Object.assign(state, change);
  if (due) return;
  due = true;
  requestAnimationFrame(() => {
    due = false;
    for (const listener of listeners) listener();
  });
}

export const focused = () => (state.moment.processes[state.focus] ? state.focus : (state.moment.focus?.index ?? 0));
