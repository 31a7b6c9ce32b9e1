// The service's calls. The API key is in this module's memory and nowhere else.

const SERVICE = new URL("../v1/", import.meta.url);

let account = null;

/** A call that did not succeed. `reason` is the service's, or "unreachable". `wait` is in seconds. */
export class Problem extends Error {
  constructor(reason, message = "", wait = 0) {
    super(message);
    Object.assign(this, { reason, wait });
  }
}

/** Gives what GET v1/run says. `onRefused` is called if the service later stops taking the key. */
export async function signIn(key, onRefused) {
  // A header cannot hold other characters, and fetch would report them as a network failure.
  if (!/^[!-~]+$/.test(key)) throw new Problem("unauthorized");
  const candidate = { key, calls: new AbortController() };
  const run = await send(candidate, "run");
  account = { ...candidate, onRefused };
  return run;
}

/** Also ends the calls under way, so that no reply reaches the page afterwards. */
export function signOut() {
  account?.calls.abort();
  account = null;
}

export function get(call, query) {
  return send(account, `${call}?${new URLSearchParams(query)}`);
}

/** An array is sent as a repeated field. Empty and false fields are left out. */
export function post(call, fields) {
  const body = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) if (value) body.append(name, value);
  }
  return send(account, call, { method: "POST", body });
}

async function send(caller, path, options) {
  if (!caller) throw new Problem("unauthorized");
  let response, content;
  try {
    response = await fetch(new URL(path, SERVICE), {
      ...options,
      headers: { Authorization: `Bearer ${caller.key}` },
      redirect: "error",
      signal: caller.calls.signal,
    });
    content = await response.json();
  } catch {
    // A proxy's own refusals are not JSON.
    content = null;
  }
  if (response?.status === 401) {
    if (caller === account) caller.onRefused();
    throw new Problem("unauthorized");
  }
  if (!content) throw new Problem(response?.status === 413 ? "too_large" : "unreachable");
  if (response.ok) return content;
  throw new Problem(content.reason, content.message, Number(response.headers.get("Retry-After")));
}
