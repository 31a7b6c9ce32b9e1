// Numbers, times and the service's messages, as the page says them.

import { element } from "./dom.js";

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const PROBLEMS = {
  unauthorized: "This key is wrong or was revoked.",
  unreachable: "The service did not answer. Check the connection, and try again.",
  unavailable: "The service cannot use its run at the moment. Its log says why.",
  busy: "The service is busy. Try again in a moment.",
  too_large: "The files are too large together. Use fewer, or scale them down.",
  too_slow: "The upload took too long. Use fewer or smaller files.",
};

export function counted(count, one, several = `${one}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? one : several}`;
}

export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** The service's advice is written to follow a file's name, as in "shows no face; move nearer". */
export function sentence(text) {
  return capitalised(text).replace(/\.?$/, ".");
}

/** The service's own message is left in its case, because it may begin with a file's name. */
export function explained(problem) {
  return PROBLEMS[problem.reason] ?? problem.message.replace(/\.?$/, ".");
}

export function localTime(iso) {
  const date = new Date(iso);
  // A keyless event's time is unsealed, so it may be anything.
  if (!iso || Number.isNaN(date.getTime())) return null;
  return Object.assign(element("time", TIME.format(date)), { dateTime: iso, title: iso });
}
