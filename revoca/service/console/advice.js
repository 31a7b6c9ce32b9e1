// Asks the service what it thinks of a set of files.

import * as api from "./api.js";

// Browsers and the service both rewrite some characters of a file's name, and "|" separates complaints.
const UNSAFE_IN_NAME = /["\\|\p{Cc}]/gu;
const LONGEST_NAME = 120;

/** The same bytes under a name that is not `taken`, and that the service will repeat as it is. */
export function distinctlyNamed(file, taken) {
  const safe = [...file.name.replace(UNSAFE_IN_NAME, "_")].slice(-LONGEST_NAME).join("").trim();
  let name = safe;
  for (let copy = 2; taken.includes(name); copy++) name = safe.replace(/(\.[^.]*)?$/, ` ${copy}$1`);
  return new File([file], name, { type: file.type });
}

/**
 * Gives `unusable`, a map from files to what is wrong with them, and the `advice` on each sample in the rest.
 * One unreadable file makes the service refuse the whole set, so the rest are then sent again.
 */
export async function adviceOn(files) {
  const unusable = new Map();
  for (let rest = files; rest.length; rest = rest.filter((file) => !unusable.has(file))) {
    try {
      const { images } = await api.post("check", { images: rest });
      return { unusable, advice: images.map(({ advice }) => advice) };
    } catch (problem) {
      const named = complaintsAbout(rest, problem);
      if (!named.length) return { unusable, advice: [], problem };
      for (const [file, complaint] of named) unusable.set(file, complaint);
    }
  }
  return { unusable, advice: [] };
}

function complaintsAbout(files, { message }) {
  const complaints = message.replace(/^\d+ images cannot be used: /, "").split(" | ");
  return files.flatMap((file) => {
    const complaint = complaints.find((text) => text.startsWith(`${file.name}: `));
    return complaint ? [[file, complaint.slice(`${file.name}: `.length)]] : [];
  });
}
