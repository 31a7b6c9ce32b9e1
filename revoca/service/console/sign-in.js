import { fromTemplate, oneAtATime, onSubmit } from "./dom.js";
import { announce, notice, problemNotice } from "./notices.js";

/** `cause` says why the last key was signed out, unless that was asked for. */
export function signInScreen(signIn, cause) {
  const { root, key, insecure, submit, result } = fromTemplate("sign-in");
  insecure.hidden = window.isSecureContext;
  if (cause) result.append(notice("warn", "Signed out", cause));

  async function tryKey() {
    result.replaceChildren();
    try {
      await signIn(key.value.trim());
      key.value = "";
    } catch (problem) {
      announce(result, problemNotice("Not signed in", problem));
      key.focus();
      key.select();
    }
  }

  onSubmit(root, oneAtATime(tryKey, submit));
  return root;
}
