// Finds the place that an address names, also on the page of a later push, and says if it has moved.

import { byId, h } from "./dom.js";
import { allIn, findIn, setOpen } from "./folds.js";

/** A short digest of a line's text, which stays the same when the line moves. */
function digestOf(anchor) {
  let digest = 0;
  for (const sign of anchor.nextSibling.textContent.trim()) {
    digest = (digest * 31 + sign.codePointAt(0)) % 36 ** 5;
  }
  return digest.toString(36);
}

/** How an address names a line: `R88~1x9fk`. The digest may be left out. */
export const lineName = (anchor) => `${anchor.dataset.line}~${digestOf(anchor)}`;

function parsed(name) {
  const [, side, line, digest] = name.match(/^(.*?)(\d*)(?:~(\w+))?$/s);
  return { side, line: Number(line), digest };
}

/** The line with this name, or else the nearest one with the same text. */
function findLine(scope, name) {
  const { side, line, digest } = parsed(name);
  const distance = (anchor) => Math.abs(parsed(anchor.dataset.line).line - line);
  const hasText = (anchor) => !digest || digestOf(anchor) === digest;
  const same = findIn(scope, "[data-line]", (a) => a.dataset.line === side + line && hasText(a));
  if (same || !digest) return same;
  return allIn(scope, "[data-line]")
    .filter((anchor) => parsed(anchor.dataset.line).side === side && hasText(anchor))
    .sort((a, b) => distance(a) - distance(b))[0];
}

const notice = h("p.note", { id: "notice", role: "status" });

function say(text, element, where) {
  notice.textContent = text;
  element.insertAdjacentElement(where, notice);
}

/** Outlines one line, or none, and takes away what was said about the place before. */
export function markLine(anchor) {
  notice.remove();
  byId("list").querySelector(".addressed")?.classList.remove("addressed");
  anchor?.closest(".cell").classList.add("addressed");
}

/** Opens the folds of an address. Returns its line, or else the title of the last fold found. */
export function reveal({ open, line }) {
  markLine(null);
  let scope = byId("list");
  let title = null;
  const missing = (text) => {
    say(text, title ?? scope, title ? "afterend" : "beforebegin");
    return title;
  };
  for (const key of open) {
    const details = findIn(scope, "details", (each) => each.dataset.key === key);
    if (!details) return missing(`The address names ${key}, which is no longer in this list.`);
    setOpen(details, true);
    [scope, title] = [details, details.firstElementChild];
  }
  if (!line) return title;
  const [anchor, was] = [findLine(scope, line), parsed(line).line];
  if (!anchor) return missing(`The address names line ${was}, which has changed or is gone.`);
  markLine(anchor);
  if (parsed(anchor.dataset.line).line !== was) {
    const text = `The address names line ${was}. Its text is now at line ${anchor.textContent}.`;
    say(text, anchor.closest(".row"), "beforebegin");
  }
  return anchor;
}
