// Reads the report out of the page. Each block of data is parsed when it is first needed.

import { byId } from "./dom.js";

/** A function that does its work once. */
export function once(make) {
  let value;
  return () => {
    value ??= make();
    return value;
  };
}

const parsedBlocks = new Map();

export function block(name) {
  if (!parsedBlocks.has(name)) parsedBlocks.set(name, JSON.parse(byId(`data-${name}`).textContent));
  return parsedBlocks.get(name);
}

export const report = block("report");
export const labels = block("labels");
export const meanings = block("meanings");

/** The text that a table has for a key, which may be any word from an address. */
export const lookUp = (table, key) => (Object.hasOwn(table, key) ? table[key] : undefined);

const TOP_LEVEL = "(top level)";

/** The folder directly under test/ that holds a file. */
export function folderOf(file) {
  const start = file.startsWith("test/") ? 5 : 0;
  const end = file.indexOf("/", start);
  return end < 0 ? TOP_LEVEL : file.slice(start, end + 1);
}

/** The groups of `items` by a key, the largest first. */
export function largestFirst(items, keyOf) {
  return [...Map.groupBy(items, keyOf)].sort((a, b) => b[1].length - a[1].length);
}
