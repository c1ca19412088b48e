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

/** Puts elements in the place of the button that stood for them. They take over its focus. */
export function expand(more, elements) {
  const hadFocus = document.activeElement === more;
  more.replaceWith(...elements);
  if (!hadFocus) return;
  const controls = [...elements[0].querySelectorAll("summary, a")];
  const first = controls.find((each) => each.checkVisibility());
  if (!first) elements[0].tabIndex = -1;
  (first ?? elements[0]).focus({ preventScroll: true });
}

/** The first `size` items, and a button that adds more. */
export function paged(items, draw, size = 25) {
  const page = (start, length) => {
    const end = start + length;
    const drawn = items.slice(start, end).flatMap((item, at) => draw(item, start + at));
    if (end >= items.length) return drawn;
    const more = button("button.more", `Show more (${number(items.length - end)} left)`, () => {
      expand(more, page(end, length * 2).filter(Boolean));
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

/** The elements in `scope` that are drawn so far, and in no further fold. */
export function allIn(scope, selector) {
  const isOwn = (element) => element.parentElement.closest("details") === scope.closest("details");
  return [...scope.querySelectorAll(selector)].filter(isOwn);
}

/** The first element directly in `scope` that passes a test, also on a later page of a list. */
export function findIn(scope, selector, test) {
  for (;;) {
    const [found, more] = [allIn(scope, selector).find(test), allIn(scope, "button.more")];
    if (found || more.length === 0) return found;
    for (const each of more) each.click();
  }
}
