// Shows one screen at a time. A screen is built anew on each visit, so leaving it drops all that it held.

import * as api from "./api.js";
import { closeDialogs } from "./dialogs.js";
import { element, isolated } from "./dom.js";
import { doorScreen } from "./door.js";
import { enrolScreen } from "./enrol.js";
import { eventsScreen } from "./events.js";
import { peopleScreen } from "./people.js";
import { signInScreen } from "./sign-in.js";

const SCREENS = [
  { hash: "#enrol", title: "Enrol", build: enrolScreen, roles: ["admin"] },
  { hash: "#door", title: "Try the door", build: doorScreen, roles: ["admin", "door"] },
  { hash: "#people", title: "People", build: peopleScreen, roles: ["admin"] },
  { hash: "#events", title: "Events", build: eventsScreen, roles: ["admin"] },
];

const main = document.querySelector("main");
const nav = document.querySelector("nav");
const account = document.getElementById("account");
const keyName = document.getElementById("key-name");

let run = null;
let visit = new AbortController();

/** `build` gets a signal that aborts when its screen is left. */
function show(title, build) {
  visit.abort();
  visit = new AbortController();
  document.title = `${title} · Revoca`;
  main.replaceChildren(build(visit.signal));
  window.scrollTo(0, 0);
}

function allowedScreens() {
  return SCREENS.filter(({ roles }) => roles.includes(run.role));
}

function followAddress() {
  if (!run) return;
  const screens = allowedScreens();
  const screen = screens.find(({ hash }) => hash === location.hash) ?? screens[0];
  for (const link of nav.children) link.setAttribute("aria-current", link.hash === screen.hash && "page");
  show(screen.title, (left) => screen.build(run, left));
  main.querySelector("h1").focus({ preventScroll: true });
}

async function signIn(key) {
  run = await api.signIn(key, () => signOut("The service no longer takes that key."));
  const links = allowedScreens().map(({ hash, title }) => Object.assign(element("a", title), { href: hash }));
  nav.replaceChildren(...links);
  keyName.replaceChildren(isolated(run.key), ` (${run.role})`);
  nav.hidden = account.hidden = false;
  followAddress();
}

function signOut(cause) {
  api.signOut();
  run = null;
  closeDialogs();
  nav.replaceChildren();
  keyName.replaceChildren();
  nav.hidden = account.hidden = true;
  show("Sign in", () => signInScreen(signIn, cause));
  main.querySelector("input").focus();
}

document.getElementById("sign-out").addEventListener("click", () => signOut());
window.addEventListener("hashchange", followAddress);
// Or the Back button could bring the page back, still signed in.
window.addEventListener("pagehide", () => signOut());
signOut();
