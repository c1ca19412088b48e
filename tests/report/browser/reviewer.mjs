// What a reviewer does with the page, and what they see.

import assert from "node:assert/strict";
import { after, afterEach, before } from "node:test";
import { launch } from "./launch.mjs";

export const WIDE = { width: 1300, height: 700 };
export const NARROW = { width: 320, height: 700 };

export const equal = assert.deepEqual;
export const holds = (whole, part) =>
  assert.ok(whole.includes(part), `"${part}" is not in "${whole}"`);

export let page;
let browser;
let visits = 0;
const troubles = [];

before(async () => {
  browser = await launch(process.env.BROWSER);
  page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  page.on("pageerror", (error) => troubles.push(error.message));
  page.on("console", (message) => troubles.push(message.text()));
  page.on("request", (call) => call.isNavigationRequest() || troubles.push(call.url()));
});
afterEach(() => assert.deepEqual(troubles.splice(0), []));
after(() => browser.close());

/** Loads a page anew, as a colleague does who was sent the address. */
export async function visit(address, size = WIDE) {
  await page.setViewport(size);
  const url = new URL(`${process.env.PAGES}/${address}`);
  url.search = `visit=${++visits}`; // with only a new hash, the page would not be loaded again
  await page.goto(url.href);
}

/** The visible text of each visible element. */
export function texts(selector) {
  return page.$$eval(selector, (all) =>
    all
      .filter((each) => each.checkVisibility())
      .map((each) => each.innerText.replace(/\s+/g, " ").trim()),
  );
}

export const text = async (selector) => (await texts(selector)).join("\n");
export const hash = () => page.evaluate(() => location.hash);

/** Clicks the first visible element whose text holds these words. */
export async function click(selector, words = "") {
  const element = await page.evaluateHandle(
    (selector, words) =>
      [...document.querySelectorAll(selector)].find(
        (each) => each.checkVisibility() && each.innerText.replace(/\s+/g, " ").includes(words),
      ),
    selector,
    words,
  );
  assert.ok(element.asElement(), `No ${selector} holds "${words}"`);
  await element.evaluate((each) => each.scrollIntoView({ block: "center" }));
  await element.click();
}

/** Presses the Copy button in an element, and returns what it has copied. */
export async function copy(selector) {
  await page.evaluate(() => {
    navigator.clipboard.writeText = async (text) => {
      globalThis.copied = text;
    };
  });
  await click(`${selector} button`, "Copy");
  return page.evaluate(() => globalThis.copied);
}

/** Back is -1 and Forward is 1. */
export function go(steps) {
  return page.evaluate(
    (steps) =>
      new Promise((done) => {
        addEventListener("popstate", () => done(), { once: true });
        history.go(steps);
      }),
    steps,
  );
}

/** Whether the first such element is in the window, with nothing drawn over its top. */
export function isInSight(selector) {
  return page.$eval(selector, (element) => {
    const box = element.getClientRects()[0];
    const top = Math.max(box.top, 0) + Math.min(box.height / 2, 8);
    return box.bottom > 0 && element.contains(document.elementFromPoint(box.left + 6, top));
  });
}

export async function openEverything() {
  await page.evaluate(async () => {
    for (let depth = 0; depth < 3; depth++) {
      const closed = [
        ...document.querySelectorAll(".card > details:nth-child(-n + 3):not([open])"),
      ];
      const toggled = (each) => new Promise((done) => each.addEventListener("toggle", done));
      const all = Promise.all(closed.map(toggled));
      for (const each of closed) each.open = true;
      await all;
    }
  });
}
