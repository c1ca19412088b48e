// Applies the address's filters to the items of a view, and draws the controls that set them.

import { link, refiltered } from "./address.js";
import { folderOf } from "./data.js";
import { byId, h, number } from "./dom.js";

const searchTexts = new WeakMap();

function searchText(view, item) {
  if (!searchTexts.has(item)) searchTexts.set(item, view.words(item).join("\n").toLowerCase());
  return searchTexts.get(item);
}

/** The items that pass the text, folder and file filters, which every view has. */
export function searched(view, { q = "", folder, file }) {
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  return view
    .items()
    .filter(
      (item) =>
        (!file || item.file === file) &&
        (!folder || (item.file && folderOf(item.file) === folder)) &&
        words.every((word) => searchText(view, item).includes(word)),
    );
}

/** The items that pass the view's own filters, its facets, apart from the one to `ignore`. */
export function faceted(view, items, address, ignore) {
  const chosen = view.facets.filter((facet) => facet !== ignore && address[facet.key]);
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
  for (const item of candidates) totals.set(facet.of(item), (totals.get(facet.of(item)) ?? 0) + 1);
  const chosen = address[facet.key];
  if (chosen && !totals.has(chosen)) totals.set(chosen, 0);
  const shown = [...totals].filter(([value, total]) => value && (total || value === chosen));
  if (!facet.labels) shown.sort((a, b) => b[1] - a[1]);
  const offersNoChoice = () => view.items().every((item) => facet.of(item) === shown[0][0]);
  if (shown.length === 0 || (shown.length === 1 && offersNoChoice())) return null;
  const labelOf = (value) => new Map(Object.entries(facet.labels ?? {})).get(value) ?? value;
  return h(
    "div.facet",
    { role: "group", "aria-label": facet.title },
    h("span.soft", facet.title),
    h(
      "div.chips",
      chip(address, facet.key, "", "all", candidates.length),
      shown.map(([value, total]) => chip(address, facet.key, value, labelOf(value), total)),
    ),
  );
}

function fileRow(address) {
  const remove = link(refiltered(address, { file: "" }), address.file, " ", h("b", "×"));
  remove.ariaLabel = `${address.file}: remove this filter`;
  remove.ariaCurrent = "true";
  return h("div.facet", h("span.soft", "File"), h("div.chips", remove));
}

const foldersByView = new Map();

function foldersOf(view) {
  if (!foldersByView.has(view)) {
    const files = new Set(view.items().map((item) => item.file));
    foldersByView.set(view, [...files].filter(Boolean).map(folderOf));
  }
  return foldersByView.get(view);
}

/** Sets every control from the address, so that the two never disagree. */
export function drawFilters(view, items, address) {
  const search = byId("search");
  search.placeholder = `Filter by ${view.searchHint}`;
  if (search.value !== (address.q ?? "")) search.value = address.q ?? "";
  const folders = [...new Set([...foldersOf(view), address.folder])].filter(Boolean).sort();
  byId("folder").replaceChildren(
    new Option("All folders", ""),
    ...folders.map((name) => new Option(name, name, false, name === address.folder)),
  );
  const rows = view.facets.map((facet) => facetRow(view, facet, items, address));
  byId("facets").replaceChildren(...[address.file && fileRow(address), ...rows].filter(Boolean));
}
