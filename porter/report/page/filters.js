// Applies the address's filters to the items of a view, and draws the controls that set them.

import { link, refiltered } from "./address.js";
import { folderOf, lookUp } from "./data.js";
import { byId, factList, h, number, withCode } from "./dom.js";
import { fold } from "./folds.js";
import { having } from "./search.js";

/** The items that pass the text, folder and file filters, which every view has. */
export function searched(view, { q = "", folder, file }) {
  let items = view.items();
  if (file) items = items.filter((item) => item.file === file);
  if (folder) items = items.filter((item) => item.file && folderOf(item.file) === folder);
  const words = q.toLowerCase().match(/\S+/g) ?? [];
  for (const word of words) items = items.filter(having(view, word));
  return items;
}

/** The items that pass the view's own filters, its facets, apart from the one to `ignore`. */
export function faceted(view, items, address, ignore) {
  const chosen = view.facets.filter((facet) => facet !== ignore && address[facet.key]);
  if (chosen.length === 0) return items;
  return items.filter((item) => chosen.every((facet) => facet.of(item) === address[facet.key]));
}

function chip(address, key, value, label, total) {
  const element = link(refiltered(address, { [key]: value }), label, " ", h("b", number(total)));
  element.dataset.control = `${key}=${value}`;
  if ((address[key] ?? "") === value) element.ariaCurrent = "true";
  return element;
}

function facetRow(view, facet, items, address) {
  const candidates = faceted(view, items, address, facet);
  const totals = new Map(Object.keys(facet.labels ?? {}).map((value) => [value, 0]));
  for (const [value, own] of Map.groupBy(candidates, facet.of)) totals.set(value, own.length);
  const chosen = address[facet.key];
  if (chosen && !totals.has(chosen)) totals.set(chosen, 0);
  const shown = [...totals].filter(([value, total]) => value && (total || value === chosen));
  if (!facet.labels) shown.sort((a, b) => b[1] - a[1]);
  const offersNoChoice = () => view.items().every((item) => facet.of(item) === shown[0][0]);
  if (shown.length === 0 || (shown.length === 1 && offersNoChoice())) return null;
  const labelOf = (value) => lookUp(facet.labels ?? {}, value) ?? value;
  const explained = () =>
    factList(shown.map(([value]) => [labelOf(value), withCode(facet.meaningOf(value) ?? "")]));
  return h(
    "div.facet",
    { role: "group", "aria-label": facet.title },
    h("span.soft", facet.title),
    h(
      "div.chips",
      chip(address, facet.key, "", "all", candidates.length),
      shown.map(([value, total]) => chip(address, facet.key, value, labelOf(value), total)),
      facet.meaningOf && fold(facet.key, "What do these mean?", explained),
    ),
  );
}

function fileRow(address) {
  const remove = link(refiltered(address, { file: "" }), address.file, " ", h("b", "×"));
  remove.ariaLabel = `${address.file}: remove this filter`;
  remove.ariaCurrent = "true";
  return h("div.facet", h("span.soft", "File"), h("div.chips", remove));
}

let listedFolders = "";

/** Fills the menu of folders, unless it holds them already. */
function drawFolders(view, chosen = "") {
  if (listedFolders === `${view.name} ${chosen}`) return;
  listedFolders = `${view.name} ${chosen}`;
  const files = [...new Set(view.items().map((item) => item.file))].filter(Boolean);
  const folders = [...new Set([...files.map(folderOf), chosen])].filter(Boolean).sort();
  byId("folder").replaceChildren(
    new Option("All folders", ""),
    ...folders.map((name) => new Option(name, name, false, name === chosen)),
  );
}

/** Sets every control from the address, so that the two never disagree. */
export function drawFilters(view, items, address) {
  const search = byId("search");
  search.placeholder = `Filter by ${view.searchHint}`;
  if (search.value !== (address.q ?? "")) search.value = address.q ?? "";
  drawFolders(view, address.folder);
  const rows = view.facets.map((facet) => facetRow(view, facet, items, address));
  byId("facets").replaceChildren(...[address.file && fileRow(address), ...rows].filter(Boolean));
}
