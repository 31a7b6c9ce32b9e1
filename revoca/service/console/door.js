import * as api from "./api.js";
import { fromTemplate, isolated, onFiles } from "./dom.js";
import { announce, notice, problemNotice } from "./notices.js";
import { picker, takesVectors } from "./picker.js";
import { counted, sentence } from "./wording.js";

// The service's Retry-After for a lock that no wait will lift.
const LASTING_WAIT = 3600;
const MOST_TOKEN_BYTES = 1024;

export function doorScreen(run, left) {
  const view = fromTemplate("door");
  const { root, name, nameHint, token, chooseToken, tokenFile, result, liveness } = view;

  function isReady() {
    name.value = name.value.trim();
    name.required = !run.searches || token.value !== "";
    return root.reportValidity();
  }

  async function tryDoor(image) {
    if (!isReady()) return;
    const subject = name.value;
    result.replaceChildren(notice("plain", "Checking…"));
    try {
      const reply = await (subject
        ? api.post("verify", { subject, image, token: token.value.trim() })
        : api.post("identify", { image }));
      announce(result, verdict(reply, subject));
    } catch (problem) {
      announce(
        result,
        problem.reason === "locked" ? locked(problem, subject) : problemNotice("Not checked", problem),
      );
    }
  }

  const { root: source, pick } = picker(run, left, { take: tryDoor, several: false, isReady });
  view.picker.replaceWith(source);
  if (!run.searches) nameHint.textContent = "This run cannot search, so it needs a name.";
  name.required = !run.searches;
  liveness.hidden = takesVectors(run);
  chooseToken.addEventListener("click", () => tokenFile.click());
  onFiles(tokenFile, async ([file]) => {
    token.value = (await file.slice(0, MOST_TOKEN_BYTES).text()).trim();
  });
  // A form with two fields and no submit button ignores Enter.
  for (const field of [name, token]) {
    field.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && pick());
  }
  return root;
}

function verdict(reply, claimed) {
  if (claimed ? reply.accepted : reply.subject) {
    return notice("good", "Accepted", ["This is ", isolated(claimed || reply.subject), "."]);
  }
  if (reply.advice) return notice("warn", "Take it again", sentence(reply.advice));
  return notice(
    "bad",
    "Not accepted",
    claimed ? ["No match for ", isolated(claimed), "."] : "Nobody was found.",
  );
}

function locked({ wait }, claimed) {
  const cause = claimed
    ? ["Too many failed tries for ", isolated(claimed)]
    : ["Too many failed searches with this key"];
  const remedy = wait >= LASTING_WAIT ? "Ask an admin." : `Try again in ${counted(wait, "second")}.`;
  return notice("bad", "Locked", [...cause, `. ${remedy}`]);
}
