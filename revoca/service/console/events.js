import * as api from "./api.js";
import { element, fromTemplate, isolated } from "./dom.js";
import { badge } from "./notices.js";
import { PAGE, pagedList } from "./paged-list.js";
import { capitalised, localTime } from "./wording.js";

const ACTIONS = new Map([
  ["enroll", "Enrol"],
  ["create", "Create the run"],
  ["api-key", "Make an API key"],
  ["revoke-api-key", "Revoke an API key"],
  ["keep-events", "Keep events"],
]);
const RESULTS = new Map([
  ["done", ["plain", "Done"]],
  ["accepted", ["good", "Accepted"]],
  ["no_match", ["bad", "No match"]],
  ["locked", ["bad", "Locked"]],
  ["forbidden", ["bad", "Forbidden"]],
  ["enrolled", ["warn", "Name taken"]],
  ["mixed", ["warn", "Mixed pictures"]],
]);
const DOUBTS = new Map([
  ["keyless", ["warn", "Keyless", "Recorded without the master key, so it is not authenticated."]],
  ["damaged", ["bad", "Damaged", "This event was changed or corrupted, and cannot be trusted."]],
  ["missing", ["bad", "Missing", "Events are gone from the record."]],
]);

export function eventsScreen() {
  const view = fromTemplate("events");
  const list = pagedList();
  const load = () => list.load(page, "There are no events.");
  view.list.append(list.root);
  view.refresh.addEventListener("click", load);
  load();
  return view.root;
}

async function page(before) {
  const { events, next } = await api.get("events", { before, limit: PAGE });
  return { rows: events.map(rowOf), next };
}

function rowOf({ number, status, time, actor, action, subject, subject_id, result, detail }) {
  const [tone, doubt, meaning] = DOUBTS.get(status) ?? [];
  const whom = subject ? isolated(subject) : subject_id && element("em", "a forgotten person");
  return element(
    doubt ? `li.doubted.${tone}` : "li",
    element("p.when.hint", element("span.number", `#${number}`), localTime(time)),
    element(
      "div.about",
      action && element("p", element("strong", ACTIONS.get(action) ?? inWords(action)), " ", whom),
      doubt && element("p", element("strong.doubt", `${doubt}. `), meaning),
      detail && element("p.hint", isolated(detail)),
    ),
    actor && element("p.actor.hint", "by ", isolated(actor.replace(":", " "))),
    result && badge(...(RESULTS.get(result) ?? ["warn", inWords(result)])),
  );
}

function inWords(code) {
  return capitalised(code.replaceAll("_", " "));
}
