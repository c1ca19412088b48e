// Keeps the address, the browser's history and the screen in step.

import { refiltered, toHash } from "./address.js";
import { byId } from "./dom.js";
import { keysAround, reveal, setOpen } from "./folds.js";
import { currentAddress, drawView } from "./screen.js";

// What Back and Forward bring back beyond the address: the open folds and the scroll position.
const leftScreens = new Map();
let entryOnScreen = null;

const openFolds = () => [...byId("list").querySelectorAll("details[open]")];

function leaveEntry() {
  leftScreens.set(entryOnScreen, { folds: openFolds().map(keysAround), top: scrollY });
}

function writeAddress(hash, { replace = false, typed = false } = {}) {
  if (replace || hash === location.hash) {
    history.replaceState({ ...history.state, typed }, "", hash);
    return;
  }
  leaveEntry();
  entryOnScreen = Math.random();
  history.pushState({ entry: entryOnScreen, typed }, "", hash);
}

function markLine(anchor) {
  byId("list").querySelector(".addressed")?.classList.remove("addressed");
  anchor?.closest(".cell")?.classList.add("addressed");
}

/** Draws the address, and returns the element that it names. */
function drawAddress(options) {
  const address = currentAddress();
  const control = document.activeElement?.dataset.control;
  drawView(address, options);
  const controls = [...byId("facets").querySelectorAll("[data-control]")];
  controls.find((each) => each.dataset.control === control)?.focus({ preventScroll: true });
  const target = reveal(byId("list"), address.open, address.line);
  markLine(target);
  return target;
}

/** Brings the addressed place into view, or else the top of the list. */
function goTo(target) {
  if (target) {
    target.scrollIntoView({ block: target.dataset.line ? "center" : "start" });
    target.focus({ preventScroll: true });
  } else if (scrollY > byId("top").offsetHeight) {
    byId("main").scrollIntoView();
  }
}

/** After the page loads, after Back or Forward, and after the address is edited. */
export function showEntry() {
  if (entryOnScreen) leaveEntry();
  entryOnScreen = history.state?.entry ?? Math.random();
  history.replaceState({ entry: entryOnScreen }, "");
  const target = drawAddress();
  const left = leftScreens.get(entryOnScreen);
  if (!left) return goTo(target);
  for (const details of openFolds()) setOpen(details, false);
  for (const keys of left.folds) reveal(byId("list"), keys);
  scrollTo(0, left.top);
}

export function setFilter(changes) {
  // One step of the history holds all that is typed in one go.
  const typed = "q" in changes;
  const hash = toHash(refiltered(currentAddress(), changes));
  writeAddress(hash, { replace: typed && history.state?.typed, typed });
  goTo(drawAddress({ typing: typed }));
}

/** A line's link depends on the folds around it, so it is written just before it is used. */
export function addressLine(event) {
  const anchor = event.target.closest?.("a[data-line]");
  if (anchor) {
    const place = { open: keysAround(anchor), line: anchor.dataset.line };
    anchor.href = toHash({ ...currentAddress(), ...place });
  }
}

function clickFold(details) {
  const keys = keysAround(details);
  const open = details.open ? keys.slice(0, -1) : keys;
  writeAddress(toHash({ ...currentAddress(), open, line: "" }), { replace: details.open });
  setOpen(details, !details.open);
  markLine(null);
}

function clickLink(anchor) {
  writeAddress(anchor.getAttribute("href"));
  if (anchor.dataset.line) return markLine(anchor);
  goTo(drawAddress());
  // The link may be gone with the view that held it.
  if (document.activeElement === document.body) byId("main").focus({ preventScroll: true });
}

export function handleClick(event) {
  const target = event.target.closest("a, summary");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  addressLine(event);
  if (target.matches("summary")) clickFold(target.parentElement);
  else clickLink(target);
}
