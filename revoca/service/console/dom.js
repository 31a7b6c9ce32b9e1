// Builds elements. A string always becomes a text node, so no name is ever read as markup.

/** `spec` is a tag and its classes, as in "p.hint". False and null children are left out. */
export function element(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.classList.add(...classes);
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** Text from outside, whose direction must not leak into the words around it. */
export function isolated(text) {
  return element("bdi", text);
}

/** `about` tells one row's button from the next, for those who cannot see the row. */
export function button(spec, label, onClick, about) {
  const made = element(spec, label);
  made.type = "button";
  if (about) made.setAttribute("aria-label", `${label} ${about}`);
  made.addEventListener("click", onClick);
  return made;
}

/** A copy of a template: its `root`, and its elements by their `data-ref` or else their id. */
export function fromTemplate(id) {
  const root = document.importNode(document.getElementById(id).content.firstElementChild, true);
  const named = [...root.querySelectorAll("[data-ref], [id]")];
  return { root, ...Object.fromEntries(named.map((part) => [part.dataset.ref ?? part.id, part])) };
}

/** `work`, made to ignore calls while one is under way. Disabling `buttons` would lose the keyboard's place. */
export function oneAtATime(work, ...buttons) {
  let busy = false;
  const setBusy = (value) => {
    busy = value;
    for (const one of buttons) one.setAttribute("aria-disabled", value);
  };
  return async (...given) => {
    if (busy) return;
    setBusy(true);
    try {
      await work(...given);
    } finally {
      setBusy(false);
    }
  };
}

export function onSubmit(form, work) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    work();
  });
}

/** Empties the input each time, or choosing the same file again would go unnoticed. */
export function onFiles(input, take) {
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) take(files);
  });
}
