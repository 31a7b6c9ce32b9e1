// Outcomes. A tone is "good", "warn", "bad" or "plain", and the words never depend on its colour.

import { element } from "./dom.js";
import { explained } from "./wording.js";

export function notice(tone, title, text, action) {
  return element(`div.notice.${tone}`, element("strong", title), text && element("p", text), action);
}

export function problemNotice(title, problem, action) {
  return notice("bad", title, explained(problem), action);
}

export function badge(tone, text) {
  return element(`span.badge.${tone}`, text);
}

/** On a phone the place for an outcome is often off the screen. */
export function announce(region, content) {
  region.replaceChildren(content);
  region.scrollIntoView({ block: "nearest" });
}
