// Draws what an address says: the view, its filters, and the place in it.

import { link, readAddress, toHash } from "./address.js";
import { branchView } from "./branch_view.js";
import { report } from "./data.js";
import { byId, counted, h, number } from "./dom.js";
import { editsView } from "./edits_view.js";
import { filesView } from "./files_view.js";
import { drawFilters, faceted, searched } from "./filters.js";
import { findingsView } from "./findings_view.js";
import { header, homeAddress, pageTitle, tabs } from "./header.js";
import { resultsView } from "./results_view.js";
import { rulesView } from "./rules_view.js";

const VIEWS = report.branch
  ? [branchView, findingsView, resultsView]
  : [findingsView, resultsView, editsView, rulesView, filesView];

const viewOf = (address) => VIEWS.find((view) => view.name === address.view);

export function currentAddress() {
  const address = readAddress();
  return viewOf(address) ? address : { ...homeAddress(), open: [] };
}

const tabAddresses = new Map();

export function drawFrame() {
  byId("top").append(...header());
  for (const { n, label, address } of tabs()) {
    const tab = link(address, h("b", number(n)), " ", label);
    tab.dataset.view = address.view;
    tabAddresses.set(tab, address);
    byId("views").append(tab);
  }
}

/** Another tab keeps what is in the filter and in the menu of folders. */
function updateTabs({ view, q, folder }) {
  for (const [tab, address] of tabAddresses) {
    tab.ariaCurrent = address.view === view ? "page" : null;
    tab.href = toHash({ ...address, q, folder });
  }
}

let listed = [];

/**
 * `list` is what was drawn for this address before. While someone is `typing`, a list that the last
 * key has not changed stays as it is.
 */
export function drawView(address, { typing = false, list = null } = {}) {
  const view = viewOf(address);
  const found = searched(view, address);
  const items = faceted(view, found, address);
  document.title = `${view.title} · ${pageTitle}`;
  byId("main").ariaLabel = view.title;
  updateTabs(address);
  drawFilters(view, found, address);
  const noun = view.nounFor?.(address) ?? view.noun;
  byId("shown").textContent = `Showing ${counted(items.length, noun)}`;
  const isSame = items.length === listed.length && items.every((item, at) => item === listed[at]);
  listed = items;
  if ((typing && isSame) || list?.isConnected) return;
  if (list) return byId("list").replaceChildren(list);
  const isFiltered = view.items().length > 0;
  const nothing = h(
    "p.card.nothing",
    isFiltered ? `No ${noun} matches. ` : `There is no ${noun}.`,
    isFiltered && link({ view: view.name }, "Clear the filters"),
  );
  byId("list").replaceChildren(h("div", items.length > 0 ? view.draw(items, address) : nothing));
}
