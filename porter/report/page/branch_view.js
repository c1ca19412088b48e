// What does this branch change? Only what differs from its base, with the rules' output folded.

import { changedLines, codeBox, lines } from "./code.js";
import { once, report } from "./data.js";
import { badge, count, counted, h, path, section, withCode } from "./dom.js";
import { EDIT_SIDES, editBox, editCaption } from "./edits_view.js";
import { acceptedBadge, findingItems, findingList, findingWords, kindOf } from "./findings_view.js";
import { fold, paged } from "./folds.js";

const branch = report.branch;
const BRANCH_SIDES = [`On ${branch?.base}`, "On this branch"];
const STATUS_TONES = { added: "good", changed: "warn", removed: "bad" };

const kindBadges = (item) => [badge("bad", kindOf(item)), acceptedBadge(item)];
const drawNewFindings = (items) => findingList(items, kindBadges, items.length <= 5);

function drawResolved(items) {
  const badges = (item) => [
    badge("quiet", kindOf(item)),
    item.accepted ? badge("warn", "only accepted") : badge("good", "fixed"),
  ];
  const ofBase = items.map((item) => ({ ...item, key: `resolved:${item.key}`, mend: "" }));
  return findingList(ofBase, badges, false);
}

/** A changed or a removed edit. */
function editSinceBase(item) {
  const oldReason = item.old_reason && [" The reason was ", h("q", item.old_reason)];
  const isSame = changedLines(item.spans).length === 0;
  return codeBox(
    item.against_base ? BRANCH_SIDES : EDIT_SIDES,
    editCaption(item, oldReason, isSame && " The port has the same lines without it."),
    lines(item.spans),
  );
}

function drawEditChanges(items) {
  const draw = ([file, own]) => {
    const summary = [h("span.grow", path(file)), count(own.length, "hand edit")];
    const content = () => (own[0].status === "added" ? editBox(own) : paged(own, editSinceBase));
    return fold(`${own[0].status}:${file}`, summary, content, items.length <= 30);
  };
  return h("div.card", paged([...Map.groupBy(items, (item) => item.file)], draw));
}

function drawSkips(items) {
  const draw = ({ status, file, line, test, statement, by }) =>
    h(
      "div.entry",
      h(
        "span.grow",
        path(file, test && `::${test}`),
        h(
          "span.cause",
          h("code", statement),
          h(
            "span.soft",
            ` line ${line}${status === "removed" ? ` on ${branch.base}` : ""}, by ${by}`,
          ),
        ),
      ),
    );
  return h("div.card", paged(items, draw));
}

function drawEntries(items) {
  const draw = ({ status, name, before, after }) =>
    h(
      "div.entry",
      h(
        "span.grow",
        h("code", name),
        h(
          "span.cause",
          before && h("del.word", before),
          before && after && h("span.soft", " → "),
          after && h("ins.word", after),
        ),
      ),
      badge(STATUS_TONES[status], status),
    );
  return h("div.card", paged(items, draw));
}

function drawFileChanges(items) {
  const draw = (item) => {
    const summary = [
      h("span.grow", path(item.file)),
      item.rules.map((rule) => badge("rule", rule)),
      badge("quiet", item.title),
      h("span.count", `${counted(item.added, "line")} added, ${item.removed} removed`),
    ];
    const rest = `${counted(item.left_out, "more change")} in this file are not shown.`;
    return fold(`lines:${item.file}`, summary, () => [
      codeBox(BRANCH_SIDES, lines(item.spans)),
      item.left_out > 0 && h("p.soft", rest),
    ]);
  };
  return h("div.card", paged(items, draw));
}

function drawNotCompared(items) {
  const draw = ({ file, why }) =>
    h("div.entry", h("span.grow", path(file), h("span.cause", withCode(why))));
  return h("div.card", paged(items, draw));
}

const withStatus = (items, status) => items.filter((item) => item.status === status);
const editsWith = (status) => () =>
  withStatus(branch.edits, status).map(({ edit, ...rest }) => ({ ...edit, ...rest }));

/** The parts of the view in their order: title, what is counted, items, and how to draw them. */
const PARTS = {
  "new-findings": [
    "New findings",
    "finding",
    () => findingItems(report.findings).filter((item) => item.is_new),
    drawNewFindings,
  ],
  "not-compared": [
    "Files that cannot be compared",
    "file",
    () => Object.entries(branch.not_compared).map(([file, why]) => ({ file, why })),
    drawNotCompared,
  ],
  skipped: ["Tests newly skipped", "skip", () => withStatus(branch.skips, "added"), drawSkips],
  "edits-added": ["Hand edits added", "hand edit", editsWith("added"), drawEditChanges],
  "edits-changed": ["Hand edits changed", "hand edit", editsWith("changed"), drawEditChanges],
  "edits-removed": ["Hand edits removed", "hand edit", editsWith("removed"), drawEditChanges],
  "known-failures": ["Known failures", "change", () => branch.known_failures, drawEntries],
  accept: ["Accept entries", "change", () => branch.accept, drawEntries],
  settings: ["Other settings", "change", () => branch.settings, drawEntries],
  resolved: ["Resolved findings", "finding", () => findingItems(branch.resolved), drawResolved],
  unskipped: ["Skips removed", "skip", () => withStatus(branch.skips, "removed"), drawSkips],
  "other-files": ["Other files", "file", () => branch.other_files, drawFileChanges],
  "rule-output": ["Rule output", "file", () => branch.rule_output, drawFileChanges],
};

function changeWords(item) {
  if (item.origins) return findingWords(item);
  const texts = Object.values(item).filter((value) => typeof value === "string");
  const id = `${item.file}::${item.test ?? ""}`;
  return [id, ...texts, ...(item.rules ?? []), ...changedLines(item.spans ?? [])];
}

function drawBranch(items) {
  return [...Map.groupBy(items, (item) => item.part)].map(([part, own]) => {
    const [title, noun, , draw] = PARTS[part];
    return section(title, [h("span.grow"), count(own.length, noun)], draw(own));
  });
}

export const branchView = {
  name: "branch",
  title: "Changes on this branch",
  noun: "change",
  searchHint: "file, line, test, reason or code",
  items: once(() =>
    Object.entries(PARTS).flatMap(([part, [, , itemsOf]]) =>
      itemsOf().map((item) => ({ ...item, part })),
    ),
  ),
  words: changeWords,
  facets: [
    {
      key: "part",
      title: "Show",
      labels: Object.fromEntries(
        Object.entries(PARTS).map(([part, [title]]) => [part, title.toLowerCase()]),
      ),
      of: (item) => item.part,
    },
  ],
  draw: drawBranch,
};
