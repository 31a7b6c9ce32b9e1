// The files of an enrolment, each with the service's advice.

import { adviceOn, distinctlyNamed } from "./advice.js";
import { button, element, fromTemplate, isolated, oneAtATime } from "./dom.js";
import { badge, notice, problemNotice } from "./notices.js";
import { takesVectors, takesWholePictures } from "./picker.js";
import { counted, sentence } from "./wording.js";

export class Tray {
  #view = fromTemplate("tray");
  #entries = [];
  #run;
  #onChange;

  constructor(run, left, onChange) {
    this.#run = run;
    this.#onChange = onChange;
    this.#view.heading.append(takesWholePictures(run) ? "Pictures" : "Files");
    left.addEventListener("abort", () => this.remove(this.files));
  }

  get root() {
    return this.#view.root;
  }

  get files() {
    return this.#entries.map(({ file }) => file);
  }

  /** Those that the service would refuse. */
  get markedFiles() {
    return this.#entries.filter(({ marked }) => marked).map(({ file }) => file);
  }

  add(files) {
    // In a run of parts the order pairs the files, and a file chooser promises none.
    for (const given of [...files].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }))) {
      const entry = this.#newEntry(
        distinctlyNamed(
          given,
          this.files.map(({ name }) => name),
        ),
      );
      this.#entries = [...this.#entries, entry];
      this.#view.list.append(entry.row);
    }
    this.#changed();
    // On a phone the tray is below the camera, and a picture would seem to go nowhere.
    this.#view.summary.scrollIntoView({ block: "nearest" });
  }

  remove(files) {
    for (const { row, address } of this.#entries.filter(({ file }) => files.includes(file))) {
      row.remove();
      URL.revokeObjectURL(address);
    }
    this.#entries = this.#entries.filter(({ file }) => !files.includes(file));
    this.#changed();
  }

  #newEntry(file) {
    const address = URL.createObjectURL(file);
    const preview = Object.assign(element("img.preview"), { alt: "", src: address });
    preview.addEventListener("error", () => preview.replaceWith(element("span.preview", "No preview")));
    const verdict = element("div.advice");
    const removeIt = () => {
      const neighbour = row.nextElementSibling ?? row.previousElementSibling;
      (neighbour?.querySelector("button") ?? this.#view.heading).focus();
      this.remove([file]);
    };
    const row = element(
      "li",
      !takesVectors(this.#run) && preview,
      element("p.file-name", isolated(file.name)),
      verdict,
      button("button.quiet", "Remove", removeIt, file.name),
    );
    return { file, row, verdict, address, marked: false };
  }

  #changed() {
    const { empty, summary, ofTheSet } = this.#view;
    empty.hidden = this.#entries.length > 0;
    summary.textContent = this.#entries.length ? "Checking…" : "";
    ofTheSet.replaceChildren();
    // A picture is judged together with the others, so no earlier verdict holds.
    for (const entry of this.#entries) {
      entry.marked = false;
      entry.verdict.classList.add("stale");
    }
    this.#onChange();
    this.#check();
  }

  // Each check uploads the whole set, so changes made meanwhile wait and share the next one.
  #check = oneAtATime(async () => {
    while (this.#entries.length) {
      const checked = this.#entries;
      const findings = await adviceOn(this.files);
      if (checked === this.#entries) return this.#show(findings);
    }
  });

  #show({ unusable, advice, problem }) {
    const { summary, ofTheSet } = this.#view;
    const perFile = takesWholePictures(this.#run);
    const usable = this.files.filter((file) => !unusable.has(file));
    for (const entry of this.#entries) {
      const complaint = unusable.get(entry.file);
      const retake = perFile && advice[usable.indexOf(entry.file)];
      let shown = [];
      if (complaint) shown = [badge("bad", "Cannot be used"), element("p", sentence(complaint))];
      else if (retake) shown = [badge("warn", "Take it again"), element("p", sentence(retake))];
      else if (perFile && !problem) shown = [badge("good", "Good")];
      entry.marked = Boolean(complaint || retake);
      entry.verdict.replaceChildren(...shown);
      entry.verdict.classList.remove("stale");
    }
    const good = advice.filter((text) => !text).length;
    if (problem) {
      summary.textContent = "";
      ofTheSet.append(
        problemNotice(
          "Not checked",
          problem,
          button("button", "Check again", () => this.#changed()),
        ),
      );
    } else if (perFile) {
      summary.textContent = `${good} of ${this.#entries.length} good`;
    } else {
      const unit = takesVectors(this.#run) ? "Vector" : "Sample";
      summary.textContent = `${good} of ${counted(advice.length, unit.toLowerCase())} good`;
      advice.forEach(
        (text, at) => text && ofTheSet.append(notice("warn", `${unit} ${at + 1}`, sentence(text))),
      );
    }
  }
}
