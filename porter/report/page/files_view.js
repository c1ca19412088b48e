// How far has the port come? The coverage by folder, and all that is known about each file.

import { link, refiltered } from "./address.js";
import { block, folderOf, labels, largestFirst, once, report } from "./data.js";
import { badge, count, counted, h, joined, number, path, section, sum } from "./dom.js";
import { editBox } from "./edits_view.js";
import { fold, paged } from "./folds.js";
import { REWRITE_NOUNS, rewriteGroups, rewritesOf } from "./rules_view.js";

const FOLDERS_SHOWN = 8;
const FILE_LABELS = { ...labels.files, data: "not Python" };

/** The files, those that need a person first. */
function fileItems() {
  const blocking = report.findings.filter(({ finding }) => !finding.accepted);
  const findings = Map.groupBy(blocking, ({ finding }) => finding.file);
  const items = report.files.map((file) => ({
    ...file,
    state: file.state || "data",
    findings: findings.get(file.file)?.length ?? 0,
  }));
  const rank = (item) =>
    [item.findings, item.outcomes.failed, item.edits, item.state === "ruled", true].findIndex(
      Boolean,
    );
  return items.sort((a, b) => rank(a) - rank(b));
}

function bar(counts, names) {
  const keys = Object.keys(names).filter((key) => counts[key]);
  const titles = keys.map((key) => `${number(counts[key])} ${names[key]}`);
  const parts = keys.map((key, at) => {
    const part = h(`i.${key}`, { title: titles[at] });
    part.style.flexGrow = counts[key];
    return part;
  });
  return h("span.bar", { role: "img", "aria-label": titles.join(", ") }, parts);
}

function totals(items, countsOf) {
  const counts = {};
  for (const item of items) {
    for (const [key, n] of Object.entries(countsOf(item))) counts[key] = (counts[key] ?? 0) + n;
  }
  return counts;
}

function coverage(files, address) {
  const columns = [
    {
      title: "Files",
      names: FILE_LABELS,
      countsOf: (item) => ({ [item.state]: 1 }),
      list: (key) => ({ view: "files", state: key }),
      figure: (counts, folder) =>
        link(refiltered(address, { folder }), counted(sum(Object.values(counts)), "file")),
    },
    {
      title: "CUDA references",
      names: labels.references,
      countsOf: (item) => item.rewrites,
      list: (key) => ({ view: "rules", state: key }),
      figure: ({ rewritten = 0 }, folder) =>
        link({ view: "rules", state: "rewritten", folder }, `${number(rewritten)} rewritten`),
    },
    {
      title: report.simulated ? "Test results, simulated" : "Test results",
      names: labels.outcomes,
      countsOf: (item) => item.outcomes,
      list: (key) => ({ view: "results", outcome: key }),
      figure: (counts, folder) =>
        link({ view: "results", folder }, counted(sum(Object.values(counts)), "test")),
    },
  ];
  const isEmpty = (column, counts) => Object.keys(column.names).every((key) => !counts[key]);
  const shown = columns.filter((each) => !isEmpty(each, totals(files, each.countsOf)));
  const legend = ({ title, names, countsOf, list }) => {
    const counts = totals(files, countsOf);
    const entry = (key) =>
      link(list(key), h(`i.dot.${key}`), `${number(counts[key])} ${names[key]}`);
    const keys = Object.keys(names).filter((key) => counts[key]);
    return h("div", h("b", title), h("div.legend", keys.map(entry)));
  };
  const row = ([folder, items]) => {
    const meter = (column) => {
      const counts = totals(items, column.countsOf);
      const isShown = !isEmpty(column, counts);
      return h("div.meter", isShown && [bar(counts, column.names), column.figure(counts, folder)]);
    };
    return h("div.folder", h("span.path", folder), shown.map(meter));
  };
  const folders = largestFirst(files, (item) => folderOf(item.file));
  const head = h("div.folder", h("span"), shown.map(legend));
  return section(
    "Coverage by folder",
    null,
    h("div.card.coverage", head, paged(folders, row, FOLDERS_SHOWN)),
  );
}

function fileBody({ file, findings, outcomes, rewrites, edits }) {
  const listOf = (n, noun, address) => n > 0 && link({ ...address, file }, counted(n, noun));
  const lists = [
    listOf(findings, "blocking finding", { view: "findings", status: "blocking" }),
    listOf(outcomes.failed, "failed test", { view: "results", outcome: "failed" }),
    listOf(sum(Object.values(outcomes)), "test result", { view: "results" }),
    listOf(edits, "hand edit", { view: "edits" }),
    ...Object.entries(REWRITE_NOUNS).map(([state, noun]) =>
      listOf(rewrites[state], noun, { view: "rules", state }),
    ),
  ];
  const byRule = largestFirst(rewritesOf(file), (item) => item.rule).map(([rule, own]) =>
    fold(rule, [h("span.grow", rule), count(own.length, "place")], () => rewriteGroups(own)),
  );
  return [
    h("p", lists.some(Boolean) ? joined(lists, " · ") : "porter has changed nothing in this file."),
    edits > 0 && [h("h3", "Hand edits"), editBox(block("edits").filter((e) => e.file === file))],
    byRule.length > 0 && [h("h3", "What the rules did"), h("div.card", byRule)],
  ];
}

function fileFold(item) {
  const counter = (tone, n, noun) => n > 0 && badge(tone, counted(n, noun));
  const summary = [
    h("span.grow", path(item.file)),
    counter("bad", item.findings, "finding"),
    counter("bad", item.outcomes.failed, "failed test"),
    counter("hand", item.edits, "hand edit"),
    counter("warn", item.rewrites.skipped, REWRITE_NOUNS.skipped),
    counter("warn", item.rewrites.reported, REWRITE_NOUNS.reported),
    counter("rule", item.rewrites.rewritten, REWRITE_NOUNS.rewritten),
    item.state === "left" && badge("quiet", labels.files.left),
  ];
  return fold(item.file, summary, () => fileBody(item));
}

export const filesView = {
  name: "files",
  title: "Files",
  noun: "file",
  searchHint: "path",
  items: once(fileItems),
  words: (item) => [item.file],
  facets: [
    {
      key: "state",
      title: "Port",
      labels: FILE_LABELS,
      of: (item) => item.state,
    },
  ],
  draw: (items, address) => [
    // The coverage is that of the whole tree, so it would contradict a filtered list.
    items.length === report.files.length && coverage(items, address),
    section("Files", null, h("div.card", paged(items, fileFold))),
  ],
};
