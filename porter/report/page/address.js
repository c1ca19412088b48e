// The address holds all that is on the screen: `#view=findings&q=autocast&open=KEY&line=R88~1x9fk`.
// `open` is given once for each fold around the place, from the outermost in.

import { h } from "./dom.js";

/** The address as an object. `open` is a list, and everything else is text. */
export function readAddress() {
  const query = new URLSearchParams(location.hash.slice(1));
  return { ...Object.fromEntries(query), open: query.getAll("open") };
}

export function toHash(address) {
  const encoded = (text) =>
    encodeURIComponent(text.toWellFormed()).replaceAll("%2F", "/").replaceAll("%3A", ":");
  const { open = [], line, ...filters } = address;
  const pairs = [...Object.entries(filters), ...open.map((key) => ["open", key]), ["line", line]];
  const parts = pairs.filter(([, value]) => value).map((pair) => pair.map(encoded).join("="));
  return `#${parts.join("&")}`;
}

export function link(address, ...children) {
  return h("a", { href: toHash(address) }, children);
}

/** The same view and filters with some of them changed, and no place in them. */
export function refiltered(address, changes) {
  return { ...address, ...changes, open: [], line: "" };
}
