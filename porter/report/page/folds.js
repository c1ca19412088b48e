// Folds and long lists. Both make their content only when it is shown, which keeps the page quick.

import { button, h, number } from "./dom.js";

const contentMakers = new WeakMap();

/** `key` names the fold in the address. It must differ from the keys of its neighbours. */
export function fold(key, summary, makeContent, open = false) {
  const details = h("details", { "data-key": key.toWellFormed() }, h("summary", summary));
  contentMakers.set(details, makeContent);
  details.addEventListener("toggle", () => setOpen(details, details.open));
  if (open) setOpen(details, true);
  return details;
}

export function setOpen(details, open) {
  if (open && contentMakers.has(details)) {
    details.append(h("div.content", contentMakers.get(details)()));
    contentMakers.delete(details);
  }
  details.open = open;
}

/** The first `size` items, and a button that adds more. */
export function paged(items, draw, size = 25) {
  const page = (start, length) => {
    const end = start + length;
    const drawn = items.slice(start, end).flatMap((item, at) => draw(item, start + at));
    if (end >= items.length) return drawn;
    const more = button("button.more", `Show more (${number(items.length - end)} left)`, () => {
      const hadFocus = document.activeElement === more;
      const added = page(end, length * 2).filter(Boolean);
      more.replaceWith(...added);
      if (hadFocus) added[0].querySelector("summary, a")?.focus({ preventScroll: true });
    });
    return [...drawn, more];
  };
  return page(0, size);
}

/** The keys of the folds around an element, from the outermost in. */
export function keysAround(element) {
  const details = element.closest("details");
  return details ? [...keysAround(details.parentElement), details.dataset.key] : [];
}

/** The first element directly in `scope` that passes a test, also on a later page of a list. */
function findIn(scope, selector, test) {
  const isOwn = (element) => element.parentElement.closest("details") === scope.closest("details");
  for (;;) {
    const found = [...scope.querySelectorAll(selector)].find((each) => test(each) && isOwn(each));
    const more = [...scope.querySelectorAll("button.more")].filter(isOwn);
    if (found || more.length === 0) return found;
    for (const each of more) each.click();
  }
}

/** Opens the folds with these keys. Returns the line in them, or else the last fold found. */
export function reveal(root, keys, line = "") {
  let scope = root;
  for (const key of keys) {
    const details = findIn(scope, "details", (each) => each.dataset.key === key);
    if (!details) break;
    setOpen(details, true);
    scope = details;
  }
  const found = line && findIn(scope, "[data-line]", (each) => each.dataset.line === line);
  return found || (scope === root ? null : scope.firstElementChild);
}
