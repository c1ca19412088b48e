"use strict";

const $ = (id) => document.getElementById(id);
const data = (id) => JSON.parse($(id).textContent);
const report = data("index");
const { labels, total } = report;
const RESULTS = report.simulated ? "Results, simulated" : "Results";
const FOLDERS_SHOWN = 8;

const sum = (counts) => Object.values(counts).reduce((a, b) => a + b, 0);
const number = (n) => (n ?? 0).toLocaleString("en");
const plural = (n, noun) => `${noun}${n === 1 ? "" : "s"}`;
const counted = (n, noun) => `${number(n)} ${plural(n, noun)}`;

/** `h("p.soft", ...children)`. A string becomes a text node, so nothing here is read as markup. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

/** A fold whose inside is made when it is first opened. */
function fold(selector, summary, inside) {
  const details = h(selector, h("summary", summary));
  details.addEventListener("toggle", () => details.append(inside()), { once: true });
  return details;
}

function bar(counts, names) {
  const parts = Object.keys(names).filter((key) => counts[key]).map((key) => {
    const part = h(`i.${key}`);
    part.style.flexGrow = counts[key];
    part.title = `${number(counts[key])} ${names[key]}`;
    return part;
  });
  const element = h("span.bar", parts);
  element.role = "img";
  element.ariaLabel = parts.map((part) => part.title).join(", ");
  return element;
}

// Diffs

const words = (text) => text.match(/\w+|./gsu) ?? [];

/** The line, with the words marked that are not in its longest common run with the other. */
function marked(text, other) {
  const a = words(text), b = words(other);
  if (a.length * b.length > 40000) return text;
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length; i--; )
    for (let j = b.length; j--; )
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  if (common[0][0] * 3 < Math.min(a.length, b.length)) return text;
  const pieces = [];
  for (let i = 0, j = 0; i < a.length; ) {
    if (a[i] === b[j]) pieces.push(a[i++]), j++;
    else if (j < b.length && common[i][j + 1] > common[i + 1][j]) j++;
    else pieces.push(h("mark", a[i++]));
  }
  return pieces;
}

function diffRows(rows) {
  // Where a run of removed lines is followed by as many added ones, they pair up.
  const partners = new Map();
  for (const run of rows.map(([sign]) => sign).join("").matchAll(/(-+)(\++)/g)) {
    const size = run[1].length;
    for (let at = run.index; size === run[2].length && at < run.index + size; at++)
      partners.set(at, at + size).set(at + size, at);
  }
  return rows.map(([sign, line, text], at) => {
    const content = partners.has(at) ? marked(text, rows[partners.get(at)][2]) : text;
    const kind = { "+": ".added", "-": ".removed", " ": "" }[sign];
    const row = h(`div.row${kind}`, h("i", sign), h("span", content));
    row.dataset.line = line;
    return row;
  });
}

/** Many hunks in one box, each run of them under the name of its test. */
function diff(hunks) {
  return h("div.diff", hunks.map((hunk, at) => [
    (at ? hunk.test !== hunks[at - 1].test || hunk.rows[0][0] === " " : hunk.test) &&
      h("div.in-test", hunk.test ?? "outside any test"),
    diffRows(hunk.rows),
  ]));
}

/** One box for each reason. */
function handEdits(hunks) {
  return [...Map.groupBy(hunks, (hunk) => hunk.reason ?? "No reason was given")].map(([reason, own]) =>
    h("div.box.edited", h("p.heading", h("b", reason), h("span.soft", counted(own.length, "edit"))), diff(own)));
}

// One file

const section = (title, parts) => parts.length > 0 && [h("h3", title), parts];

function changeParts({ hunks, note }) {
  if (note) return [h("p.soft", `It cannot be compared: ${note}`)];
  const rest = hunks.filter((hunk) => !hunk.reason);
  const parts = handEdits(hunks.filter((hunk) => hunk.reason));
  if (rest.length) {
    const title = h("span.cause", "By the rules, by upstream, or by a hand edit taken out");
    parts.push(fold("details.box", [title, h("span.soft", counted(rest.length, "change"))], () => diff(rest)));
    parts.at(-1).open = rest.length <= 30;
  }
  return parts;
}

function ruleParts(hunks) {
  const byRule = Map.groupBy(
    hunks.flatMap((hunk) => hunk.rules.map((rule) => ({ rule, hunk }))), ({ rule }) => rule);
  return [...byRule].sort((a, b) => b[1].length - a[1].length).map(([rule, entries]) => {
    const summary = [h("span.cause", rule), h("span.soft", counted(entries.length, "change"))];
    const box = fold("details.box.rule", summary, () => diff(entries.map(({ hunk }) => hunk)));
    box.open = rule === $("rule").value;
    return box;
  });
}

const coded = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

function findingPart({ finding, line, diff, diff_line, cause, mend, accepted }) {
  const place = line ? `line ${line}` : `${diff}:${diff_line}`;
  return h(`div.box.finding${accepted ? "" : ".bad"}`,
    h("p.heading", h("b", finding), h("code.soft", place)),
    h("p", coded(`${cause}. `), h("span.soft", accepted ? `Accepted: ${accepted}` : coded(mend))));
}

function groupPart(lead, { cause, members }, noun) {
  const summary = [lead, h("span.cause", cause), h("span.soft", counted(members.length, noun))];
  return fold("details.box", summary, () => h("p.members", members.join("\n")));
}

function resultParts({ outcomes, results }) {
  const lead = (kind) => [h(`i.dot.${kind}`), h("span.soft", labels.outcomes[kind])];
  return [
    outcomes.passed && h("div.box", h("p", h("i.dot.passed"), ` ${counted(outcomes.passed, "test")} passed on the device`)),
    ...results.map((group) => {
      const part = groupPart(lead(group.kind), group, "test");
      part.open = group.kind === "failed" && group.members.length <= 10;
      return part;
    }),
  ].filter(Boolean);
}

function fileBody(file) {
  return h("div.body",
    section(`Changed since ${report.base}`, file.change ? changeParts(file.change) : []),
    section("Hand edits", handEdits(file.hand_edits)),
    section("Generated diff, by rule", ruleParts(file.generated)),
    section("Findings", file.findings.map(findingPart)),
    section("Skipped for what torch_npu lacks", file.skips.map((group) => groupPart(null, group, "test"))),
    section("Reported references, by upstream's lines",
      file.reported.map((group) => groupPart(h("code", group.kind), group, "place"))),
    section(RESULTS, resultParts(file)));
}

function fileRow(entry, at) {
  const badge = (tone, n, text) => n > 0 && h(`span.badge.${tone}`, text);
  const [kind, added, removed] = entry.change ?? [];
  const cut = entry.path.lastIndexOf("/") + 1;
  const summary = [
    h("span.path", h("span.soft", entry.path.slice(0, cut)), entry.path.slice(cut)),
    kind && h("span.badge.changed", `${kind} +${number(added)} −${number(removed)}`),
    badge("bad", entry.findings, counted(entry.findings, "finding")),
    badge("failed", entry.outcomes.failed, `${number(entry.outcomes.failed)} failed`),
    badge("edited", entry.edits, counted(entry.edits, "hand edit")),
    badge("kept", entry.accepted, `${number(entry.accepted)} accepted`),
    badge("reported", entry.skips, counted(entry.skips, "skip")),
    badge("reported", entry.reported, `${number(entry.reported)} reported`),
    badge("kept", entry.generated, `${number(entry.generated)} by rules`),
    sum(total.outcomes) > 0 && bar(entry.outcomes, labels.outcomes),
  ];
  const row = fold("details.file", summary, () => fileBody(data(`file-${at}`)));
  // The address names the file last opened, so that it can be sent to someone.
  row.firstChild.addEventListener("click", () =>
    history.replaceState(null, "", `#${row.open ? "" : encodeURI(entry.path.toWellFormed())}`));
  return row;
}

// The filter

const FACETS = {
  Changed: (entry) => entry.change,
  "Hand edits": (entry) => entry.edits,
  Findings: (entry) => entry.findings + entry.accepted,
  Failures: (entry) => entry.outcomes.failed,
  Skips: (entry) => entry.skips,
  Reported: (entry) => entry.reported,
};
const chosen = { facet: report.base ? "Changed" : "", folder: "" };
const switches = [];
const nothing = h("p", report.files.length ? "No file matches." : "Nothing is ported yet.");

/** A button that sets `chosen[key]`, and clears it when pressed again. */
function toggle(key, value, ...label) {
  const button = h("button", label);
  button.addEventListener("click", () => {
    chosen[key] = chosen[key] === value ? "" : value;
    filter();
  });
  switches.push({ button, key, value });
  return button;
}

function filter() {
  const wanted = $("search").value.toLowerCase().split(/\s+/);
  const rule = $("rule").value;
  let shown = 0;
  for (const entry of report.files) {
    entry.text ??= `${entry.path}\n${entry.words}`.toLowerCase();
    entry.row.hidden = !(
      wanted.every((word) => entry.text.includes(word)) &&
      (!rule || entry.rules.includes(rule)) &&
      (!chosen.facet || FACETS[chosen.facet](entry)) &&
      (!chosen.folder || entry.folder === chosen.folder));
    shown += !entry.row.hidden;
  }
  for (const { button, key, value } of switches) button.ariaPressed = chosen[key] === value;
  nothing.hidden = shown > 0;
  $("shown").textContent = `${number(shown)} of ${counted(report.files.length, "file")}`;
}

// The page

function drawTotals() {
  const over = (key) => sum(report.files.map((entry) => entry[key]));
  const tile = (tone, n, title, detail) => h(`div.card.tile${tone}`, h("b", number(n)), title, h("small", detail));
  const { files, references, outcomes } = total;
  const findings = over("findings"), edits = over("edits");
  const ported = (files.ruled ?? 0) + (files.edited ?? 0);
  $("tiles").append(
    tile("", ported, `${plural(ported, "file")} ported`, `of ${counted(sum(files), "Python file")}`),
    tile("", references.rewritten, `${plural(references.rewritten, "reference")} rewritten`, `${number(references.kept)} kept, ${number(references.reported)} reported`),
    tile(".edited", edits, plural(edits, "hand edit"), `in ${counted(report.files.filter(FACETS["Hand edits"]).length, "file")}`),
    tile(findings ? ".bad" : ".good", findings, plural(findings, "finding"), `${number(over("accepted"))} accepted`));
  if (sum(outcomes)) {
    const where = report.simulated ? "passed on the simulator" : "passed on the device";
    const rest = `of ${counted(sum(outcomes), "test")}, ${number(outcomes.failed)} failed`;
    $("tiles").append(tile(outcomes.failed ? "" : ".good", outcomes.passed, where, rest));
  }
  for (const [name, value] of Object.entries(report.facts)) $("facts").append(h("dt", name), h("dd", value));
  for (const note of report.notes) $("notes").append(h("p", note));
}

function drawCoverage() {
  const titles = { files: "Python files", references: "CUDA references", outcomes: RESULTS };
  const columns = Object.keys(titles).filter((key) => sum(total[key]));
  const legend = (key) => h("span.legend", Object.entries(labels[key]).map(
    ([state, label]) => total[key][state] && h("span", h(`i.${state}`), label)));
  const rows = report.folders.map((folder, at) => {
    const row = h("tr", h("th", toggle("folder", folder.name, h("span.path", folder.name))),
      columns.map((key) => h("td", sum(folder[key]) &&
        h("span.meter", bar(folder[key], labels[key]), h("small", number(sum(folder[key])))))));
    row.hidden = at >= FOLDERS_SHOWN;
    return row;
  });
  $("coverage").append(
    h("thead", h("tr", h("th"), columns.map((key) => h("th", titles[key], legend(key))))), h("tbody", rows));
  const more = $("more-folders");
  more.hidden = rows.length <= FOLDERS_SHOWN;
  more.textContent = `Show ${counted(rows.length - FOLDERS_SHOWN, "more folder")}`;
  more.addEventListener("click", () => {
    for (const row of rows) row.hidden = false;
    more.hidden = true;
  });
}

function drawFiles() {
  report.files.forEach((entry, at) => (entry.row = fileRow(entry, at)));
  // What needs a person comes first.
  const need = (entry) => (entry.findings ? 4 : 0) + (entry.outcomes.failed ? 2 : 0) + (entry.edits ? 1 : 0);
  for (const entry of report.files.toSorted((a, b) => need(b) - need(a))) $("files").append(entry.row);
  $("files").append(nothing);
  for (const [name, test] of Object.entries(FACETS)) {
    const count = report.files.filter(test).length;
    if (count || name === chosen.facet) $("chips").append(toggle("facet", name, name, h("span", number(count))));
  }
  for (const rule of [...new Set(report.files.flatMap((entry) => entry.rules))].sort())
    $("rule").append(new Option(rule, rule));
}

function openAddressed() {
  const entry = report.files.find(({ path }) => location.hash === `#${encodeURI(path.toWellFormed())}`);
  if (entry) {
    Object.assign(entry.row, { open: true, hidden: false }).scrollIntoView({ block: "nearest" });
  }
}

drawTotals();
drawCoverage();
drawFiles();
filter();
openAddressed();
$("search").addEventListener("input", filter);
$("rule").addEventListener("input", filter);
addEventListener("hashchange", openAddressed);
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== $("search")) {
    event.preventDefault();
    $("search").focus();
  }
});
