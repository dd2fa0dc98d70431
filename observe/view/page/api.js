// Talks to the server. The token comes in the address's fragment, which no request
// carries, and is kept for this tab alone: a cookie would go to every port of the host.

const given = () => new URLSearchParams(location.hash.slice(1)).get("token");

if (given()) {
  sessionStorage.setItem("token", given());
  history.replaceState(null, "", location.pathname);
}
addEventListener("hashchange", () => given() && location.reload());

async function call(method, path) {
  const token = sessionStorage.getItem("token");
  if (!token) throw new Error("This page needs its token. Open the whole address that spindle view printed.");
  const response = await fetch(`api/${path}`, { method, headers: { Authorization: `Bearer ${token}` } }).catch(() => {
    throw new Error("The server does not answer: spindle view may have ended.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const get = async (path, query) => (await call("GET", `${path}?${new URLSearchParams(query)}`)).json();

export const post = (path) => call("POST", path);
