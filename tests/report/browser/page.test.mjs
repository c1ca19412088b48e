// The review page in a real browser. test_report_page.py builds the pages and runs this file.

import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import {
  click,
  copy,
  equal,
  go,
  hash,
  holds,
  isInSight,
  NARROW,
  openEverything,
  page,
  text,
  texts,
  visit,
  WIDE,
} from "./reviewer.mjs";

const { HOSTILE } = process.env;
const TREE_VIEWS = ["findings", "results", "edits", "rules", "files"];

test("What blocks this pull request?", async () => {
  await visit("tree.html");
  equal(await text(".verdict h2"), "Blocked by 2 findings and 3 failed tests");
  equal(await texts("section h2"), ["lost-test", "lost-assertion"]);
  const lost = "section:first-child";
  holds(await text(`${lost} summary`), "TestLanes::test_close");
  equal(await texts(`${lost} .sides b`), ["Upstream", "Port"]);
  equal(await text(`${lost} .old.marked`), "13 def test_close(self):");
  holds(await text(`${lost} .facts`), "Caused by the hand edit");
  equal(await text(`${lost} .facts q`), `Tidied ${HOSTILE}`);

  const rows = async () => (await texts(`${lost} .row`)).length;
  const before = await rows();
  await click(`${lost} button`, "more lines");
  assert.ok((await rows()) > before);
  await click(`${lost} .facts a`, "the hand edit");
  equal(await text("#views [aria-current]"), "5 hand edits");
  assert.ok(await isInSight(".addressed"));
});

test("Every number leads to a list of that length", async () => {
  for (const address of ["tree.html#view=files&open=test/test_lanes.py", "branch.html"]) {
    await visit(address);
    const figures = await page.$$eval("a:not(.number)", (all) =>
      all.map((each) => [
        each.hash,
        (each.querySelector(".chips b") ?? each).innerText.match(/^\d+/)?.[0],
      ]),
    );
    const numbered = figures.filter(([, n]) => n);
    assert.ok(numbered.length > 12);
    for (const [target, n] of numbered) {
      await page.evaluate((target) => {
        location.hash = target;
      }, target);
      equal((await text("#shown")).match(/\d+/)[0], n, target);
    }
  }
});

test("What does this branch change?", async () => {
  await visit("branch.html");
  equal(await text("h1"), "Changes since main");
  holds(await text(".verdict p"), "1 new finding, 1 finding already on main, 1 resolved finding");
  const parts = Object.fromEntries(
    await page.$$eval("section", (all) =>
      all.map((each) => [each.querySelector("h2").innerText, each.innerText.replace(/\s+/g, " ")]),
    ),
  );
  equal(Object.keys(parts), [
    "New findings",
    "Tests newly skipped",
    "Hand edits added",
    "Hand edits changed",
    "Hand edits removed",
    "Known failures",
    "Accept entries",
    "Resolved findings",
    "Rule output",
  ]);
  holds(parts["Tests newly skipped"], 'TestLanes::test_wide @unittest.skip("Too wide")');
  holds(parts["Hand edits added"], "def test_close(self):");
  assert.match(parts["Hand edits changed"], /1e-4.*1e-2/);
  holds(parts["Hand edits removed"], "self.assertEqual(lanes.sum(), 4)");
  assert.match(parts["Known failures"], /test_1 .*xfail.* → skip.*changed.*test_2.*added/);
  holds(parts["Accept entries"], "Checked elsewhere");
  assert.match(parts["Resolved findings"], /fixed .*test_merge/);
  // The edit that was there before is not the branch's, and the rules only ported one file.
  assert.doesNotMatch(await text("#list"), /test_old/);
  assert.doesNotMatch(parts["Rule output"], /test_lanes|device=/);
  await click("summary", "test_later.py");
  equal(await texts("section:last-child mark"), ["cuda", "npu"]);
});

test("Why did this test fail?", async () => {
  await visit("tree.html");
  await click(".verdict a", "3 failed tests");
  const groups = await texts("section > .card > details > summary");
  equal(groups.length, 2);
  assert.match(groups[0], /not implemented for DT_DOUBLE.* owner: torch_npu 2 tests$/);
  await click("summary", "test_4");
  const failure = 'details[data-key="test/test_many.py::test_4"]';
  const facts = await text(`${failure} .facts`);
  assert.match(facts, /^Owner torch_npu /);
  holds(facts, `Evidence ${HOSTILE}`);
  const traceback = await text(`${failure} [aria-label=Traceback]`);
  assert.ok(traceback.length > 1000 && traceback.endsWith("(the last line)"));
  equal(await copy(failure), "porter test test/test_many.py::test_4 --porter-device sim");
});

test("What does this rule do to the tree?", async () => {
  await visit("tree.html");
  await click("#views a", "rewritten by rules");
  await click(".chips a", "namespace");
  equal(await texts("#list summary"), [
    "torch.cuda.synchronize → torch.npu.synchronize namespace 81 rewritten references in 2 files",
  ]);
  await click("#list summary");
  equal((await texts(".caption"))[0], "test/test_lanes.py TestLanes::test_open");
  equal((await texts("mark")).slice(0, 2), ["cuda", "npu"]);
  await click(".chips a", "all");
  await click('[data-control="rule="]');
  await click(".chips a", "test skipped");
  holds(await text("summary"), "torch_npu lacks torch.cuda.tunable");
});

test("Can I send this to a colleague?", async () => {
  await visit("tree.html");
  await click("#views a", "rewritten by rules");
  const unfiltered = await text("#shown");
  await page.keyboard.press("/");
  await page.keyboard.type("MANY sync");
  await page.select("#folder", "(top level)");
  await click("#list summary");
  await click("button.more");
  await click(".now .number", "244");
  const line = await text(".addressed");
  holds(line, "torch.npu.synchronize(59)");
  const controls = () =>
    page.evaluate(() => [
      document.querySelector("#views [aria-current]").dataset.view,
      document.querySelector("#search").value,
      document.querySelector("#folder").value,
      document.querySelector("#shown").innerText,
      document.querySelectorAll("details[open]").length,
    ]);
  const sent = await hash();
  const filtered = ["rules", "MANY sync", "(top level)", "Showing 80 rewritten references"];

  const steps = [
    [...filtered, 1],
    ["rules", "MANY sync", "", "Showing 80 rewritten references", 0],
    ["rules", "", "", unfiltered, 0],
    ["findings", "", "", "Showing 2 findings", 2],
  ];
  for (const expected of steps) {
    await go(-1);
    equal(await controls(), expected);
  }
  await go(steps.length);
  equal([await hash(), await text(".addressed")], [sent, line]);
  assert.ok(await isInSight(".addressed"));

  for (const size of [WIDE, NARROW]) {
    await visit(`tree.html${sent}`, size);
    equal(await controls(), [...filtered, 1]);
    equal(await text(".addressed"), line);
    assert.ok(await isInSight(".addressed"));
  }
});

test("An address that names nothing shows the page, and a way out", async () => {
  await visit("tree.html#view=rules&rule=constructor&state=toString&file=__proto__&open=x&line=%");
  await click("#list a", "Clear the filters");
  assert.ok((await texts("summary")).length > 3);
  await visit("branch.html#view=rules");
  equal(await page.title(), "Changes on this branch · Changes since main");
});

test("Users' text stays text", async () => {
  const addresses = [...TREE_VIEWS.map((view) => `tree.html#view=${view}`), "branch.html"];
  for (const address of addresses) {
    await visit(address);
    await openEverything();
    equal(await page.$$eval("img, .path b, #list script", (all) => all.length), 0);
    assert.notEqual(await page.title(), "taken");
    holds(await text("header"), HOSTILE.split(";")[0]);
  }
  await visit("tree.html#view=files&folder=nn/");
  await click("summary", '<b>odd & "name" #1%.py');
  await visit(`tree.html${await hash()}`);
  await openEverything();
  holds(await text("ins"), `${HOSTILE}\\u202e`);
  await click("#list a", "1 failed test");
  holds(await text("[aria-label=Traceback]"), `${HOSTILE} (the last line)`);
});

test("The keyboard's focus is never under the bar", async () => {
  await visit("branch.html");
  await page.$$eval("summary", (all) => all.at(-1).focus());
  for (let presses = 0; presses < 25; presses++) {
    await page.keyboard.down("Shift");
    await page.keyboard.press("Tab");
    await page.keyboard.up("Shift");
    const gap = await page.evaluate(
      () =>
        document.activeElement.getBoundingClientRect().top -
        document.querySelector("#bar").getBoundingClientRect().bottom,
    );
    assert.ok(gap >= -1, `The focus is ${-gap} pixels under the bar after ${presses} presses`);
  }
});

test("A narrow window gives the code its whole width", async () => {
  await visit("tree.html", NARROW);
  const widths = await page.$$eval(".changed .cell:not(.empty)", (all) =>
    all.map((each) => each.getBoundingClientRect().width),
  );
  assert.ok(widths.length > 0 && Math.min(...widths) > 0.8 * NARROW.width);
});

test("The page meets WCAG 2.2 AA in both themes, and in a narrow window", async () => {
  const looks = [
    ["light", WIDE],
    ["dark", NARROW],
  ];
  for (const [theme, size] of looks) {
    for (const address of [...TREE_VIEWS.map((view) => `tree.html#view=${view}`), "branch.html"]) {
      await visit(address, size);
      await openEverything();
      await page.evaluate(axe.source);
      const faults = await page.evaluate(async (theme) => {
        document.documentElement.style.colorScheme = theme;
        const runOnly = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"];
        const { violations } = await globalThis.axe.run({ runOnly, resultTypes: ["violations"] });
        return violations.map(
          ({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`,
        );
      }, theme);
      equal(faults, [], `${address} in the ${theme} theme: ${faults.join("\n")}`);
      const width = await page.evaluate(() => document.documentElement.scrollWidth);
      assert.ok(width <= size.width, `${address} scrolls sideways`);
    }
  }
});
