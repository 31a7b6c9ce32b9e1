// Modal dialogs. Each leaves the page when it closes, and takes its names with it.

import { fromTemplate, isolated } from "./dom.js";

export async function confirmed(verb, subject, consequence) {
  const { root, title, text, cancel, confirm } = fromTemplate("confirm");
  title.append(`${verb} `, isolated(subject), "?");
  text.append(consequence);
  confirm.append(verb);
  cancel.addEventListener("click", () => root.close());
  confirm.addEventListener("click", () => root.close("confirmed"));
  await untilClosed(root);
  return root.returnValue === "confirmed";
}

export async function showToken(subject, secret) {
  const { root, title, token, download, done } = fromTemplate("new-token");
  title.append("The token of ", isolated(subject));
  token.append(secret);
  download.href = URL.createObjectURL(new Blob([`${secret}\n`], { type: "application/octet-stream" }));
  // A stray Escape would lose the token for good.
  root.addEventListener("cancel", (event) => event.preventDefault());
  done.addEventListener("click", () => root.close());
  await untilClosed(root);
  URL.revokeObjectURL(download.href);
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) {
    dialog.close();
    dialog.remove();
  }
}

async function untilClosed(dialog) {
  document.body.append(dialog);
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
}
