// A list that grows a page at a time.

import { element, fromTemplate, oneAtATime } from "./dom.js";
import { problemNotice } from "./notices.js";

export const PAGE = 50;

/**
 * Gives the element, and `load`, which starts the list again from a new source.
 * `load` takes `page`, which maps a cursor (0 at first) to `{ rows, next }`, and what to say if there are none.
 */
export function pagedList() {
  const { root, rows, state, more } = fromTemplate("paged-list");
  let source = null;

  async function fetchPage(from) {
    const isFirst = !from.next;
    rows.setAttribute("aria-busy", true);
    if (!rows.children.length) state.replaceChildren(element("p.hint", "Loading…"));
    let found;
    try {
      found = await from.page(from.next);
    } catch (problem) {
      found = { rows: [], next: from.next, problem };
    }
    // A slow reply to an earlier search must not replace a later one.
    if (from !== source) return;
    from.next = found.next;
    rows.removeAttribute("aria-busy");
    if (isFirst) rows.replaceChildren();
    rows.append(...found.rows);
    if (!isFirst && found.rows.length) Object.assign(found.rows[0], { tabIndex: -1 }).focus();
    more.hidden = !found.next;
    const count = rows.children.length;
    if (found.problem) state.replaceChildren(problemNotice("Not loaded", found.problem));
    else
      state.replaceChildren(count ? element("p.unseen", `${count} shown`) : element("p.empty", from.ifEmpty));
  }

  more.addEventListener(
    "click",
    oneAtATime(() => fetchPage(source), more),
  );
  return {
    root,
    load(page, ifEmpty) {
      more.hidden = true;
      return fetchPage((source = { page, ifEmpty, next: 0 }));
    },
  };
}
