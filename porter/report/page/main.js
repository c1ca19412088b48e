// Starts the page.

import { byId } from "./dom.js";
import { addressLine, handleClick, setFilter, showEntry } from "./navigation.js";
import { drawFrame } from "./screen.js";

/** Tells the style sheet how much the sticky bar covers, so that nothing scrolls under it. */
function measureBar() {
  document.documentElement.style.setProperty("--bar", `${byId("bar").offsetHeight}px`);
}

/** Firefox does not scroll to an element that is partly in the window, even if the bar hides it. */
function uncoverFocus({ target }) {
  const isCovered = target.getBoundingClientRect().top < byId("bar").getBoundingClientRect().bottom;
  if (isCovered && target.matches("#main :focus-visible")) target.scrollIntoView();
}

history.scrollRestoration = "manual";
drawFrame();
measureBar();
showEntry();

new ResizeObserver(measureBar).observe(byId("bar"));
addEventListener("popstate", showEntry);
addEventListener("click", handleClick);
addEventListener("pointerover", addressLine);
addEventListener("focusin", addressLine);
byId("main").addEventListener("focusin", uncoverFocus);
byId("search").addEventListener("input", (event) => setFilter({ q: event.target.value }));
byId("folder").addEventListener("input", (event) => setFilter({ folder: event.target.value }));
byId("filters").addEventListener("submit", (event) => event.preventDefault());
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});
