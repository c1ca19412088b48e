// What blocks this pull request? The findings by kind, each with its lines and its cause.

import { link } from "./address.js";
import { changedLines, codeBox, lines } from "./code.js";
import { meanings, once, report } from "./data.js";
import { badge, count, factList, h, joined, path, section, withCode } from "./dom.js";
import { fold, paged } from "./folds.js";

const OPEN_AT_MOST = 3; // a longer list starts folded

/** Findings as items. Two with the same cause get different keys. */
export function findingItems(located) {
  const seen = new Map();
  return located.map(({ finding, origins, key, ...rest }) => {
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return {
      ...finding,
      ...rest,
      origins: origins ?? [],
      hasCause: origins !== null,
      key: seen.get(key) > 1 ? `${key}:${seen.get(key)}` : key,
    };
  });
}

/** A renamed test still runs, so it must not hide the tests that are gone. */
export const kindOf = (item) => (item.is_rename ? `${item.finding} (renamed)` : item.finding);
const RENAME = "The test is still there, but lists of disabled tests know it by upstream's name.";
const meaningOf = (item) => (item.is_rename ? RENAME : meanings.findings[item.finding]);

export const findingWords = (item) => [
  `${item.file}:${item.line}`,
  `${item.file}::${item.test}`,
  `${item.diff}:${item.diff_line}`,
  kindOf(item),
  item.cause,
  item.cause.replaceAll("`", ""),
  item.accepted,
  ...item.origins.flatMap((origin) => [origin.name, origin.note]),
  ...changedLines(item.spans),
];

function originText({ kind, name, line, note }, file) {
  const linked = (address, ...label) => (report.branch ? label : link(address, label));
  if (kind === "unsaved edit") return `an edit in generated/ that is not saved, at line ${line}`;
  if (kind === "hand edit") {
    const edit = linked({ view: "edits", file, open: [file], line: `R${line}` }, "the hand edit");
    return [edit, ` at line ${line}: `, h("q", name)];
  }
  const rule = linked({ view: "rules", file, rule: name }, "the rule ", h("code", name));
  return [rule, note && `, which left the line as it is (${note})`];
}

function facts(item) {
  const origins = item.origins.map((origin) => originText(origin, item.file));
  const isCertain = item.origins.every((origin) => origin.certain);
  const unknown = item.hasCause && "porter cannot tell which hand edit or rule caused this.";
  const rows = [
    [isCertain ? "Caused by" : "Probably caused by", origins[0] ? joined(origins, "; ") : unknown],
    ["Accepted because", item.accepted],
    ["To fix it", !item.accepted && item.mend && withCode(item.mend)],
    ["Stored in", item.diff && h("code", `${item.diff}:${item.diff_line}`)],
  ];
  return factList(rows);
}

function findingBody(item) {
  const options = {
    marks: item.marks,
    focus: item.origins.map((origin) => origin.line),
    single: item.sides.length === 1,
  };
  return [facts(item), item.spans.length > 0 && codeBox(item.sides, lines(item.spans, options))];
}

/** `badges` gives what stands beside each finding's place. */
export function findingList(items, badges, open) {
  const draw = (item) => {
    const place = h("span.line", path(item.file, item.line ? `:${item.line}` : ""), badges(item));
    const summary = h("span.grow", place, h("span.cause", withCode(item.cause)));
    return fold(item.key, summary, () => findingBody(item), open);
  };
  return h("div.card", paged(items, draw));
}

export const acceptedBadge = (item) => item.accepted && badge("quiet", "accepted");

function drawFindings(items) {
  const badges = (item) => [item.is_new && badge("bad", "new"), acceptedBadge(item)];
  return [...Map.groupBy(items, kindOf)].map(([kind, own]) =>
    section(
      h("code", kind),
      [h("span.grow", withCode(meaningOf(own[0]))), count(own.length, "finding")],
      findingList(own, badges, items.length <= OPEN_AT_MOST),
    ),
  );
}

export const findingsView = {
  name: "findings",
  title: "Findings",
  noun: "finding",
  searchHint: "file, line, test, cause or code",
  items: once(() => findingItems(report.findings)),
  words: findingWords,
  facets: [
    {
      key: "status",
      title: "Status",
      labels: { blocking: "blocking", accepted: "accepted" },
      of: (item) => (item.accepted ? "accepted" : "blocking"),
    },
    {
      key: "age",
      title: "Since",
      labels: { new: "new on this branch", old: `already on ${report.branch?.base}` },
      of: (item) => report.branch && (item.is_new ? "new" : "old"),
    },
    { key: "kind", title: "Kind", of: kindOf },
  ],
  draw: drawFindings,
};
