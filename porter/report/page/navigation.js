// Keeps the address, the browser's history and the screen in step.

import { refiltered, toHash } from "./address.js";
import { byId } from "./dom.js";
import { keysAround, setOpen } from "./folds.js";
import { lineName, markLine, reveal } from "./places.js";
import { currentAddress, drawView } from "./screen.js";

// What Back and Forward bring back beyond the address: the list itself, as long as it had grown,
// its open folds, the focus and the scroll position.
const leftScreens = new Map();
const MOST_SCREENS = 50; // as many as a browser's history holds
let entryOnScreen = null;

const openFolds = () => [...byId("list").querySelectorAll("details[open]")];
const topOf = (element) => element.getBoundingClientRect().top;

function leaveEntry() {
  const focus = document.activeElement;
  const list = byId("list").firstElementChild;
  leftScreens.delete(entryOnScreen);
  leftScreens.set(entryOnScreen, {
    list,
    folds: openFolds(),
    focus,
    focusTop: topOf(focus),
    top: scrollY,
  });
  if (leftScreens.size > MOST_SCREENS) leftScreens.delete(leftScreens.keys().next().value);
}

/** The chips are drawn anew with each address, so the focus goes to the one in the same place. */
function refocus(element) {
  const controls = [...byId("facets").querySelectorAll("[data-control]")];
  const control = controls.find((each) => each.dataset.control === element.dataset.control);
  (control ?? element).focus({ preventScroll: true });
}

function returnTo({ list, folds, focus, focusTop, top }) {
  drawAddress({ list });
  for (const details of openFolds()) setOpen(details, false);
  for (const details of folds) setOpen(details, true);
  refocus(focus);
  scrollTo(0, top);
  // A later step of the history may have made the same list longer above the focus.
  if (list.contains(focus) && focus.checkVisibility()) scrollBy(0, topOf(focus) - focusTop);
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

/** Draws the address, and returns the element that it names. */
function drawAddress(options) {
  const [address, focus] = [currentAddress(), document.activeElement];
  drawView(address, options);
  refocus(focus);
  return reveal(address);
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
  if (leftScreens.has(entryOnScreen)) returnTo(leftScreens.get(entryOnScreen));
  else goTo(drawAddress());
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
    const place = { open: keysAround(anchor), line: lineName(anchor) };
    anchor.href = toHash({ ...currentAddress(), ...place });
  }
}

/** A fold changes the address, but is no step of the history. */
function clickFold(details) {
  const keys = keysAround(details);
  const open = details.open ? keys.slice(0, -1) : keys;
  writeAddress(toHash({ ...currentAddress(), open, line: "" }), { replace: true });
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
  const target = event.target.closest("a, #list summary");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  addressLine(event);
  if (target.matches("summary")) clickFold(target.parentElement);
  else clickLink(target);
}
