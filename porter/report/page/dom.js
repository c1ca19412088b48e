// Builds elements and words. Text always becomes a text node, so it is never read as markup.

export const byId = (id) => document.getElementById(id);

/** Makes an element: `h("p.soft", { title: "..." }, child, ...)`. Empty children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child?.constructor === Object) {
      for (const [name, value] of Object.entries(child)) element.setAttribute(name, value);
    } else if (child) {
      element.append(typeof child === "string" ? visible(child) : child);
    }
  }
  return element;
}

/** Spells out control characters, and those that could make code read in another order. */
function visible(text) {
  return text.replace(
    /[^\P{Cc}\t\n]|\p{Bidi_Control}/gu,
    (sign) => `\\u${sign.codePointAt(0).toString(16).padStart(4, "0")}`,
  );
}

export const number = (n) => String(n).replace(/\B(?=(\d{3})+$)/g, ",");
export const plural = (n, noun) => (n === 1 ? noun : `${noun}s`);
export const counted = (n, noun) => `${number(n)} ${plural(n, noun)}`;
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);

/** The parts that are not empty, with a separator between them. */
export function joined(parts, separator) {
  return parts.filter(Boolean).flatMap((part, at) => (at ? [separator, part] : [part]));
}

/** One of porter's messages, with its `code` in the code font. */
export function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", part) : part));
}

export const badge = (tone, text) => h(`span.badge.${tone}`, text);
export const count = (n, noun) => h("span.count", counted(n, noun));

/** A path with its folder dimmed. */
export function path(file, suffix = "") {
  const cut = file.lastIndexOf("/") + 1;
  return h("span.path", h("span.soft", file.slice(0, cut)), file.slice(cut) + suffix);
}

/** A list of `[name, value]`, without those that have no value. */
export function factList(rows) {
  const shown = rows.filter(([, value]) => value);
  return h(
    "dl.facts",
    shown.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

export function section(title, aside, ...children) {
  return h("section", h("div.title", h("h2", title), aside), children);
}

export function button(selector, label, action) {
  const element = h(selector, { type: "button" }, label);
  element.addEventListener("click", action);
  return element;
}
