// How far has the port come? The coverage by folder, and all that is known about each file.

import { link, refiltered } from "./address.js";
import { block, folderOf, labels, largestFirst, once, report } from "./data.js";
import { badge, count, counted, h, joined, number, path, section, sum } from "./dom.js";
import { editBox } from "./edits_view.js";
import { fold, paged } from "./folds.js";
import { resultsView, simulatedNote } from "./results_view.js";
import { REWRITE_NOUNS, rewriteGroups, rewritesOf } from "./rules_view.js";

const FOLDERS_SHOWN = 8;
const RANKING = "The most work left comes first.";
const FILE_LABELS = { ...labels.files, data: "not Python" };

/** Work is what blocks, and a file that is not ported. Doubts are what someone should look at. */
const byWork = (a, b) => b.work - a.work || b.doubts - a.doubts;

/** The files, those with the most work left first. */
function fileItems() {
  const blocking = report.findings.filter(({ finding }) => !finding.accepted);
  const byFile = Map.groupBy(blocking, ({ finding }) => finding.file);
  const items = report.files.map((file) => {
    const [findings, failed] = [byFile.get(file.file)?.length ?? 0, file.outcomes.failed ?? 0];
    const work = findings + failed || Number(file.state === "left");
    const doubts = (file.rewrites.skipped ?? 0) + (file.rewrites.reported ?? 0);
    return { ...file, state: file.state || "data", findings, failed, work, doubts };
  });
  const isRuled = (item) => item.state === "ruled";
  return items.sort((a, b) => byWork(a, b) || b.edits - a.edits || isRuled(b) - isRuled(a));
}

/** The files by folder, those with the most work left first. */
function folderItems(files) {
  const folders = largestFirst(files, (item) => folderOf(item.file)).map(([folder, items]) => {
    const countsOf = ({ work, doubts, findings, failed, state }) => {
      return { work, doubts, findings, failed, left: Number(state === "left") };
    };
    return { folder, items, ...totals(items, countsOf) };
  });
  return folders.sort(byWork);
}

function workLeft({ folder, findings, failed, left }) {
  const listOf = (n, label, address) => n > 0 && link({ ...address, folder }, label);
  const lists = [
    listOf(findings, counted(findings, "finding"), { view: "findings", status: "blocking" }),
    listOf(failed, counted(failed, "failed test"), { view: "results", outcome: "failed" }),
    listOf(left, `${number(left)} ${labels.files.left}`, { view: "files", state: "left" }),
  ];
  return h("div.legend", lists);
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
      title: joined(["Test results", simulatedNote(resultsView.items())], ", "),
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
  const row = (work) => {
    const { folder, items } = work;
    const meter = (column) => {
      const counts = totals(items, column.countsOf);
      const isShown = !isEmpty(column, counts);
      return h("div.meter", isShown && [bar(counts, column.names), column.figure(counts, folder)]);
    };
    return h("div.folder", h("span.path", folder), workLeft(work), shown.map(meter));
  };
  const head = h("div.folder", h("span"), h("div", h("b", "Work left")), shown.map(legend));
  return section(
    "Coverage by folder",
    h("span.grow", RANKING),
    h("div.card.coverage", head, paged(folderItems(files), row, FOLDERS_SHOWN)),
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
  listsFiles: true, // so a line or a test in the filter stands for its file
  facets: [
    {
      key: "work",
      title: "Work left",
      labels: { left: "findings, failed tests or not ported", none: "none" },
      of: (item) => (item.work ? "left" : "none"),
    },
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
    section("Files", h("span.grow", RANKING), h("div.card", paged(items, fileFold))),
  ],
};
