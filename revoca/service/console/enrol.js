import * as api from "./api.js";
import { showToken } from "./dialogs.js";
import { button, fromTemplate, isolated, onSubmit } from "./dom.js";
import { announce, notice, problemNotice } from "./notices.js";
import { picker, takesWholePictures } from "./picker.js";
import { Tray } from "./tray.js";
import { capitalised, counted } from "./wording.js";

export function enrolScreen(run, left) {
  if (!run.enrols) return fromTemplate("enrol-by-command").root;
  const view = fromTemplate("enrol");
  const { root, lead, fields, name, holdToken, result } = view;
  const unit = takesWholePictures(run) ? "picture" : "file";
  // An offer to re-issue holds only for the name and the pictures that it was made for.
  const withdrawOffer = () => result.replaceChildren();
  const tray = new Tray(run, left, withdrawOffer);

  function conclude(outcome) {
    announce(result, outcome);
    result.focus();
  }

  /** `allowed` holds the fields that the admin has agreed to after a refusal. */
  async function enrol(allowed = {}) {
    name.value = name.value.trim();
    if (fields.disabled || !root.reportValidity()) return;
    if (!tray.files.length) return conclude(notice("warn", `Add a ${unit} first`));
    if (tray.markedFiles.length) return conclude(markedNotice());
    const subject = name.value;
    fields.disabled = true;
    announce(result, notice("plain", "Enrolling…"));
    try {
      const form = { subject, images: tray.files, hold_token: holdToken.checked, ...allowed };
      const { token } = await api.post("enroll", form);
      root.reset();
      tray.remove(tray.files);
      // The dialog opens even if the screen was left, because there is no other copy of the token.
      if (token) await showToken(subject, token);
      conclude(notice("good", [allowed.replace ? "Re-issued " : "Enrolled ", isolated(subject)]));
    } catch (problem) {
      conclude(refusalNotice(problem, subject, (more) => enrol({ ...allowed, ...more })));
    } finally {
      fields.disabled = false;
    }
  }

  function markedNotice() {
    const marked = tray.markedFiles;
    const them = marked.length === 1 ? "it" : "them";
    const title = `${counted(marked.length, unit)} cannot be enrolled`;
    if (marked.length === tray.files.length) return notice("warn", title, `Remove ${them}, and add others.`);
    const enrolTheRest = () => {
      tray.remove(marked);
      enrol();
    };
    return notice("warn", title, null, button("button", `Enrol without ${them}`, enrolTheRest));
  }

  if (unit === "file")
    lead.textContent = "Add a few samples of one person. The service keeps only a template.";
  view.tray.replaceWith(tray.root);
  view.picker.replaceWith(picker(run, left, { take: (files) => tray.add(files), several: true }).root);
  name.addEventListener("input", withdrawOffer);
  onSubmit(root, enrol);
  return root;
}

/** The service's messages name a form's fields as the remedy. Here a button or a tick box is the remedy. */
function refusalNotice(problem, subject, enrolWith) {
  if (problem.reason === "enrolled") {
    return notice(
      "warn",
      [isolated(subject), " is already enrolled"],
      "Re-issuing replaces their template with a new one. For somebody else, change the name.",
      button("button", "Re-issue the template", () => enrolWith({ replace: true })),
    );
  }
  if (problem.reason === "duplicate") {
    const match = problem.message.match(/^(.*), enrolled already;/s)?.[1] ?? "these pictures match somebody";
    return notice(
      "warn",
      "Already enrolled under another name",
      [
        isolated(capitalised(match)),
        ". To re-issue that template, use that name. A second name stays valid when the first is revoked.",
      ],
      button("button", "Enrol anyway", () => enrolWith({ allow_duplicate: true })),
    );
  }
  if (problem.reason === "mixed") return problemNotice("These do not seem to be of one person", problem);
  if (problem.message.includes("`hold_token`")) {
    return notice(
      "warn",
      [isolated(subject), " holds a token"],
      "Tick the box above to give them a new one. If they are to have none, revoke them first.",
    );
  }
  const mayStand = ["unreachable", "unavailable"].includes(problem.reason);
  return problemNotice(mayStand ? "The enrolment was not confirmed" : "Not enrolled", problem);
}
