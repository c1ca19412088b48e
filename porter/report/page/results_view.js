// Why did this test fail? Results by outcome and cause, each failure with its traceback.

import { link } from "./address.js";
import { block, labels, largestFirst, lookUp, meanings, once, report } from "./data.js";
import {
  badge,
  button,
  capitalized,
  count,
  factList,
  h,
  joined,
  number,
  path,
  section,
} from "./dom.js";
import { fold, paged } from "./folds.js";

const changedFiles = new Set(report.branch?.files);

function resultItems() {
  return report.results.flatMap((group) =>
    group.rows.map(([file, test, owner, place, patches, device], row) => {
      return { file, test, owner, place, patches, device, group, row, searchText: null };
    }),
  );
}

const detailOf = ({ group, row }) => block(`details-${group.name}`)[row];

// An owner may be followed by the name of a runtime patch.
const ownerMeaning = (owner) => lookUp(meanings.owners, owner.split(" ")[0]);

/** The warning that results need if any of them are from the simulator. */
export function simulatedNote(items) {
  const simulated = items.filter((item) => item.device === "sim").length;
  if (simulated === 0) return "";
  return simulated === items.length ? "simulated, not hardware" : "partly simulated";
}

function resultWords(item) {
  const { file, test, owner, place, patches, group } = item;
  const words = [`${file}::${test}`, owner, place, patches, group.cause, group.where];
  if (group.outcome !== "failed") return words;
  const { message, location, statement, raised_in, evidence } = detailOf(item);
  return [...words, group.category, group.name, message, location, statement, raised_in, evidence];
}

const testName = ({ file, test, place, patches }) => [
  h("span.grow", path(file, test && `::${test}`)),
  place && badge("quiet", place),
  patches && badge("hand", `patched: ${patches}`),
];

function commandBox(command) {
  const text = h("code", command);
  const copy = button("button.plain", "Copy", async () => {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(command);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Press Ctrl+C"; // a page on plain http has no clipboard
    }
  });
  copy.ariaLive = "polite";
  return h("div.command", text, copy);
}

const preformatted = (title, text) => [
  h("h3", title),
  h("pre", { tabindex: 0, role: "group", "aria-label": title }, text),
];

function failureBody(item) {
  const [{ file, owner }, detail] = [item, detailOf(item)];
  const { command, evidence, location, statement, raised_in } = detail;
  const rows = [
    [
      "Owner",
      owner
        ? [h("b", owner), " ", h("span.soft", ownerMeaning(owner))]
        : ["Not known yet. Run ", h("code", "porter triage --diagnose"), "."],
    ],
    ["Evidence", evidence && h("span.wrapped", evidence)],
    ["Failed at", location && [path(location), " ", statement && h("code.statement", statement)]],
    ["Raised in", raised_in && h("code", raised_in)],
    ["Run it again", commandBox(command)],
    ["Its port", !report.branch && link({ view: "files", file, open: [file] }, file)],
  ];
  const texts = { Message: detail.message, Traceback: detail.traceback, Output: detail.output };
  return [
    factList(rows),
    Object.entries(texts).map(([title, text]) => text && preformatted(title, text)),
  ];
}

function members(items) {
  const failure = (item) => {
    const key = joined([item.file, item.test, item.place], "::").join("");
    const summary = [testName(item), item.owner && badge("hand", item.owner)];
    return fold(key, summary, () => failureBody(item), items.length === 1);
  };
  const other = (item) => h("div.entry", testName(item));
  return h("div.card", paged(items, items[0].group.outcome === "failed" ? failure : other));
}

function resultGroups(items, open) {
  const draw = ([group, own]) => {
    const owners = [...new Set(own.map((item) => item.owner))].filter(Boolean);
    const patched = own.filter((item) => item.patches).length;
    const summary = [
      h(
        "span.grow",
        h("code", group.cause || "no reason was given"),
        group.where && h("code.soft", `at ${group.where}`),
      ),
      group.category && badge("quiet", group.category),
      owners.map((owner) => badge("hand", `owner: ${owner}`)),
      patched > 0 && badge("hand", `${number(patched)} through a patch`),
      count(own.length, "test"),
    ];
    return fold(group.name, summary, () => members(own), open);
  };
  return h(
    "div.card",
    paged(
      largestFirst(items, (item) => item.group),
      draw,
    ),
  );
}

function drawResults(items) {
  return [...Map.groupBy(items, (item) => item.group.outcome)].map(([outcome, own]) =>
    section(
      [h(`i.dot.${outcome}`), capitalized(labels.outcomes[outcome])],
      [h("span.grow", capitalized(simulatedNote(own))), count(own.length, "test")],
      resultGroups(own, items.length <= 3),
    ),
  );
}

export const resultsView = {
  name: "results",
  title: "Test results",
  noun: "test result",
  searchHint: "file, test, error, owner or patch",
  items: once(resultItems),
  words: resultWords,
  facets: [
    {
      key: "outcome",
      title: "Outcome",
      labels: { failed: "", ...labels.outcomes },
      of: (item) => item.group.outcome,
    },
    { key: "owner", title: "Owner", meaningOf: ownerMeaning, of: (item) => item.owner },
    {
      key: "device",
      title: "Device",
      labels: { npu: "hardware", sim: "simulator", unnamed: "not named" },
      of: (item) => item.device || "unnamed",
    },
    {
      key: "files",
      title: "Files",
      labels: { changed: "changed by this branch", same: "not changed" },
      of: (item) => report.branch && (changedFiles.has(item.file) ? "changed" : "same"),
    },
    {
      key: "code",
      title: "Patches to torch_npu",
      labels: { patched: "ran through one", plain: "ran through none" },
      of: (item) => (item.patches ? "patched" : "plain"),
    },
  ],
  draw: drawResults,
};
