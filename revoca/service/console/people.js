import * as api from "./api.js";
import { confirmed } from "./dialogs.js";
import { button, element, fromTemplate, isolated, oneAtATime, onSubmit } from "./dom.js";
import { announce, badge, notice, problemNotice } from "./notices.js";
import { PAGE, pagedList } from "./paged-list.js";
import { counted, localTime } from "./wording.js";

const TYPING_PAUSE_MS = 200;

const UNLOCK = { call: "unlock", verb: "Unlock", done: "Unlocked" };
const REVOKE = {
  call: "revoke",
  verb: "Revoke",
  done: "Revoked",
  warning:
    "Their template is erased, and the door refuses them until they enrol again. The events keep their name.",
};
const FORGET = {
  call: "forget",
  verb: "Forget",
  done: "Forgot",
  warning: "Their template is erased, and so is their name, even from the events. This cannot be undone.",
};

export function peopleScreen(run, left) {
  const view = fromTemplate("people");
  const { root, refresh, search, result, revoked, "revoked-name": revokedName } = view;
  const list = pagedList();
  let typing;

  function load() {
    const wanted = search.value.trim();
    const page = async (after) => {
      const { subjects, next } = await api.get("subjects", { search: wanted, after, limit: PAGE });
      return { rows: subjects.map(rowOf), next };
    };
    return list.load(page, wanted ? "No enrolled name matches." : "Nobody is enrolled.");
  }

  async function forgetRevoked() {
    if (!(await perform(FORGET, revokedName.value, result))) return;
    revoked.reset();
    load();
  }

  view.list.append(list.root);
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(load, TYPING_PAUSE_MS);
  });
  left.addEventListener("abort", () => clearTimeout(typing));
  refresh.addEventListener("click", load);
  onSubmit(revoked, oneAtATime(forgetRevoked));
  load();
  return root;
}

/** An outcome is shown in its row, so that the admin keeps their place in a long list. */
function rowOf({ subject, enrolled, holds_token, failures, locked }) {
  const result = Object.assign(element("div"), { tabIndex: -1 });
  result.setAttribute("role", "status");
  const act = oneAtATime(async (action) => {
    if (!(await perform(action, subject, result))) return;
    for (const outdated of action === UNLOCK ? [unlock, ...marks] : [person]) outdated.remove();
  });
  const buttonFor = (spec, action) => button(spec, action.verb, () => act(action), subject);
  const unlock = buttonFor("button", UNLOCK);
  const marks = [
    locked && badge("bad", "Locked"),
    failures > 0 && badge("warn", counted(failures, "failed try", "failed tries")),
  ].filter(Boolean);
  const facts = element(
    "p.facts",
    enrolled && element("span.hint", "Enrolled ", localTime(enrolled)),
    holds_token && badge("plain", "Holds a token"),
    marks,
  );
  const person = element(
    "div.person",
    element("div.about", element("strong", isolated(subject)), facts),
    element(
      "div.buttons",
      marks.length > 0 && unlock,
      buttonFor("button.danger", REVOKE),
      buttonFor("button.danger", FORGET),
    ),
  );
  return element("li", person, result);
}

/** Shows the outcome in `result`, and gives whether it was done. */
async function perform({ call, verb, done, warning }, subject, result) {
  if (warning && !(await confirmed(verb, subject, warning))) return false;
  result.replaceChildren(notice("plain", "Working…"));
  result.focus();
  try {
    await api.post(call, { subject });
    announce(result, notice("good", [`${done} `, isolated(subject)]));
    return true;
  } catch (problem) {
    const isGone = problem.reason === "not_enrolled";
    announce(
      result,
      isGone
        ? notice("warn", [isolated(subject), " was not found"])
        : problemNotice(`Could not ${call}`, problem),
    );
    return false;
  }
}
