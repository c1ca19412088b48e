// The command that the page offers for a failure of a real run.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { copy, holds, visit } from "./reviewer.mjs";

test("A copied command runs its test, and no other", async () => {
  await visit("run.html");
  const { status, stdout } = spawnSync(await copy("#list"), { shell: true, encoding: "utf8" });
  assert.equal(status, 1, stdout);
  holds(stdout, "The lane is too wide");
  assert.match(stdout, / 1 failed\n +1 in all/);
});
