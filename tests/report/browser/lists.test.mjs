// Finding things in long lists, and keeping one's place in them. long_lists.py builds the pages.

import assert from "node:assert/strict";
import { test } from "node:test";
import { click, equal, go, hash, holds, isInSight, page, text, texts, visit } from "./reviewer.mjs";

const count = async () => Number((await text("#shown")).match(/\d+/)[0]);

/** All that a reviewer would miss after Back or Forward. */
const screen = () =>
  page.evaluate(() => ({
    hash: location.hash,
    folds: document.querySelectorAll("#list details").length,
    open: [...document.querySelectorAll("#list details[open]")].map((each) => each.dataset.key),
    line: document.querySelector(".addressed")?.innerText,
    focus: document.activeElement.outerHTML.replace(/ href="[^"]*"/g, ""),
    top: Math.round(scrollY),
  }));

const FAR_DOWN = {
  "long.html#view=findings": "test_28.py",
  "long.html#view=results": "aclnnOp8 ",
  "long.html#view=edits": "test_28.py",
  "long.html#view=rules": "my_cuda_28",
  "long.html#view=files": "test_28.py",
  "long-branch.html#view=branch": "test_28.py",
};

for (const [address, item] of Object.entries(FAR_DOWN)) {
  test(`Back and Forward keep the place in ${address}`, async () => {
    await visit(address);
    assert.ok(!(await text("#list summary")).includes(item));
    await click("#list .card > button.more");
    await click("#list summary", item);
    const opened = await screen();
    assert.ok(opened.top > 0 && opened.folds > 25);

    // A failure has no lines of code, so its link leads to another view.
    const hasLines = !address.endsWith("results");
    const link = hasLines ? "details[open] .now .number" : "details[open] .facts a";
    await page.$eval(link, (each) => each.focus());
    const left = await screen();
    await page.keyboard.press("Enter");
    const followed = await screen();
    assert.notEqual(followed.hash, left.hash);
    await page.$eval("#views a:not([aria-current])", (tab) => tab.click());

    for (const [step, expected] of [
      [-1, followed],
      [-1, left],
      [1, followed],
    ]) {
      await go(step);
      equal(await screen(), expected);
      assert.ok(await isInSight(":focus"));
    }
  });
}

test("A fold is no step of the history", async () => {
  await visit("long.html#view=edits");
  await click("#views a", "findings");
  await click("#list summary", "test_08.py");
  holds(await hash(), "test_08.py");
  await click("#list summary", "test_08.py");
  await go(-1);
  equal(await hash(), "#view=edits");
});

test("An address still leads to its place after a push, or says why it does not", async () => {
  const afterPush = async (file) => {
    await visit("long.html#view=findings");
    await click("#list button.more");
    await click("#list summary", file);
    const line = (await texts("details[open] .now")).find((each) => each.includes("lane.dim()"));
    await click("details[open] .now .number", line.split(" ")[0]);
    await visit(`pushed.html${await hash()}`);
    assert.ok(await isInSight("#notice"));
    return text("#notice");
  };
  equal(await afterPush("test_28.py"), "The address names line 13. Its text is now at line 14.");
  equal(await text(".addressed"), "14 assert lane.dim() == 1");
  assert.ok(await isInSight(".addressed"));
  equal(await afterPush("test_26.py"), "The address names line 13, which has changed or is gone.");
  holds(await text("details[open] summary"), "test_26.py");
  assert.match(await afterPush("test_27.py"), /test_27.py:lost-assertion.* no longer in this list/);
  await click("#views a", "hand edits");
  equal(await texts("#notice"), []);
});

test("The filter takes what the page and the commands print", async () => {
  const found = {
    "findings test_08.py:13": 1,
    "findings generated/test/test_08.py:13:": 1,
    "findings test_08.py:1": 0,
    "findings patches/test/test_08.py.manual.diff": 1,
    "findings test/test_05.py::TestLane::test_last": 1,
    "findings `assert lane.sum() == 28`": 1,
    "results generated/test/test_08.py::TestLaneNPU::test_sum_npu": 1,
    "results test_08.py:12": 1,
    "results workspace has 708 bytes": 1,
    "edits test/test_08.py::TestLaneNPU::test_sum_npu": 1,
    "edits test/test_08.py::TestLaneNPU::test_summary_npu": 0,
    "edits test_08.py:13": 1,
    "rules @onlyCUDA": 30,
    "rules test_08.py:11": 1,
    "files generated/test/nn/": 3,
    "files test/test_08.py::TestLaneNPU::test_sum_npu": 1,
  };
  await visit("long.html");
  for (const [words, expected] of Object.entries(found)) {
    const [view, ...q] = words.split(" ");
    await page.evaluate(
      (query) => {
        location.hash = new URLSearchParams(query);
      },
      { view, q: q.join(" ") },
    );
    equal(await count(), expected, words);
  }
  await click("#views a", "hand edits");
  holds(await page.$eval("#search", (each) => each.value), "test_08.py");
  equal(await count(), 1);
});

test("How much is ported, and where is the work?", async () => {
  await visit("long.html#view=files");
  holds(await text(".verdict"), "31 of 32 Python files (96%). Work is left in 31 files.");
  equal(await texts(".folder > .path"), ["(top level)", "nn/", "ops/"]);
  equal((await texts(".folder > .legend")).at(-1), "1 failed test 1 not ported");
  equal((await texts("summary .path")).slice(0, 2), ["test/test_04.py", "test/test_05.py"]);
  await click(".folder a", "1 not ported");
  assert.match(await text("#list summary"), /^test\/ops\/test_left.py .*not ported$/);
});

test("A deleted test comes before those that are only renamed", async () => {
  await visit("long.html");
  equal((await texts("section h2")).slice(0, 2), ["lost-test", "lost-test (renamed)"]);
  holds(await text("section:first-child summary"), "test_05.py");
});

test("Results from hardware", async () => {
  await visit("long.html#view=results");
  holds(
    await text(".verdict"),
    "36 test results: 4 passed on hardware, 31 failed, 1 skipped or expected to fail by the test " +
      "itself. 2 tests ran through a patch to torch_npu",
  );
  assert.doesNotMatch(await text("body"), /simulat/i);
  holds(await text(".masthead"), "Code of torch_npu a checkout Not tested its C++");
  assert.match((await texts("#list summary code"))[0], /only for \[(DT_(B?FLOAT(16)?|UINT8),)+ …$/);
  await click(".verdict a", "2 tests");
  assert.match(await text("#list summary"), /1 through a patch/);
  equal(await texts(".entry .badge"), ["patched: streams", "patched: streams"]);

  await visit("long-branch.html");
  await click(".verdict a", "30 of the failed tests");
  equal(await count(), 30);
});

test("Mixed results of a run that is not finished, and is older than a known failure", async () => {
  await visit("pushed.html#view=results");
  assert.match(await text(".verdict h2"), /and 30 failed tests and an unfinished test run$/);
  holds(await text(".verdict"), "4 passed on hardware, 2 passed on the simulated device");
  equal(await texts("header .note"), [
    "The test run is not finished: interrupted.",
    "The results are older than known_failures.txt, which now covers 1 failed test. " +
      "Known failures do not block.",
  ]);
  equal((await texts(".title > .grow")).filter(Boolean), ["Partly simulated"]);
  await click(".verdict a", "known failure");
  holds(await text("#list"), "failed in this run, and is now a known failure (dtype): No doubles");
  await click(".verdict a", "on the simulated device");
  equal(new Set(await texts(".entry .badge.quiet")), new Set(["simulator Ascend910B1"]));
});

test("An open conflict shows the edit that did not fit", async () => {
  await visit("pushed.html#view=findings&kind=conflict-marker");
  equal(await texts(".sides b"), ["What the hand edit expects", "What the hand edit makes of it"]);
  equal(await texts(".changed .text"), ["x = 1", "x = 2"]);
});

test("The page explains its terms", async () => {
  await visit("long.html#view=results");
  await click("[aria-label=Owner] summary");
  await page.waitForSelector("#facets .facts");
  holds(await text("#facets .facts"), "known-difference torch_npu differs from CUDA by design");
  holds(await text("#facets .facts"), "runtime-patch streams The test passes with");
  await visit("long.html#view=rules");
  await page.$$eval("#facets summary", (all) => all.map((each) => each.click()));
  await page.waitForSelector("[aria-label=Rule] .facts");
  const meanings = await texts("#facets dd");
  assert.ok(meanings.length > 5 && meanings.every(Boolean));
  await click("#list summary", "devices");
  holds(await text("#list .facts"), "The rule devices Device strings");
});
