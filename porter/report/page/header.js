// The top of the page: what it is about, the verdict, and a tab for each view.

import { link } from "./address.js";
import { branchView } from "./branch_view.js";
import { labels, report } from "./data.js";
import { counted, h, joined, number, plural, sum, withCode } from "./dom.js";
import { filesView } from "./files_view.js";
import { faceted } from "./filters.js";
import { resultsView, simulatedNote } from "./results_view.js";

const findingsThat = (test) => report.findings.filter(test).length;
const resultsThat = (test) => sum(report.results.filter(test).map((group) => group.rows.length));
const overFiles = (figure) => sum(report.files.map((file) => figure(file) ?? 0));

const blockingCount = findingsThat(({ finding }) => !finding.accepted);
const failedCount = resultsThat((group) => group.outcome === "failed");
const resultCount = resultsThat(() => true);
const BLOCKING = { view: "findings", status: "blocking" };
const FAILED = { view: "results", outcome: "failed" };
const WORK_LEFT = { view: "files", work: "left" };

/** A number with what it counts, as a link to its list. Nothing if it is 0. */
const figureLink = (n, noun, address) => n > 0 && link(address, counted(n, noun));

function aboutFindings() {
  const fresh = findingsThat((each) => each.is_new && !each.finding.accepted);
  const old = blockingCount - fresh;
  const accepted = report.findings.length - blockingCount;
  const parts = [
    figureLink(fresh, "new finding", { ...BLOCKING, age: "new" }),
    report.branch &&
      old > 0 &&
      link(
        { ...BLOCKING, age: "old" },
        `${counted(old, "finding")} already on ${report.branch.base}`,
      ),
    figureLink(report.branch?.resolved.length, "resolved finding", {
      view: "branch",
      part: "resolved",
    }),
    figureLink(accepted, "accepted finding", { view: "findings", status: "accepted" }),
  ];
  return parts.some(Boolean) && [joined(parts, ", "), ". "];
}

/** A number of results with words after it, as a link to their list. Nothing if there are none. */
function resultLink(filters, words) {
  const n = faceted(resultsView, resultsView.items(), filters).length;
  return n > 0 && link({ view: "results", ...filters }, words(n));
}

/** Every outcome is named, so that the numbers add up. */
function aboutResults() {
  if (!resultCount) return "There are no test results in this report.";
  const { passed, failed, ...others } = labels.outcomes;
  const part = (filters, label) => resultLink(filters, (n) => `${number(n)} ${label}`);
  const parts = [
    part({ outcome: "passed", device: "npu" }, "passed on hardware"),
    part({ outcome: "passed", device: "sim" }, "passed on the simulated device"),
    part({ outcome: "passed", device: "unnamed" }, passed),
    ...Object.entries({ failed, ...others }).map(([outcome, label]) => part({ outcome }, label)),
  ];
  const patched = resultLink({ code: "patched" }, (n) => counted(n, "test"));
  return [
    [figureLink(resultCount, "test result", { view: "results" }), ": ", joined(parts, ", "), "."],
    simulatedNote(resultsView.items()) && " The simulated device is not hardware.",
    patched && [" ", patched, " ran through a patch to torch_npu, which may hide a fault."],
  ];
}

function aboutFailuresOnBranch() {
  if (!failedCount) return "";
  const inFiles = { outcome: "failed", files: "changed" };
  const own = resultLink(inFiles, (n) => `${number(n)} of the failed tests`);
  return ["In files that this branch changes: ", own || "none of the failed tests", "."];
}

function aboutProgress() {
  const python = report.files.filter((file) => file.state);
  if (python.length === 0) return "";
  const ported = python.filter((file) => file.state !== "left").length;
  const share = Math.floor((100 * ported) / python.length);
  const withWork = filesView.items().filter((file) => file.work > 0).length;
  return [
    `Ported, or with nothing to port: ${number(ported)} of ${counted(python.length, "Python file")}`,
    ` (${share}%).`,
    withWork > 0 && [" Work is left in ", figureLink(withWork, "file", WORK_LEFT), "."],
  ];
}

function verdict() {
  const blockers = [
    figureLink(blockingCount, "finding", BLOCKING),
    figureLink(failedCount, "failed test", FAILED),
    report.unfinished && "an unfinished test run",
  ];
  const isBlocked = blockers.some(Boolean);
  const clear = resultCount ? "no finding and no failed test" : "no finding";
  const headline = isBlocked
    ? ["Blocked by ", joined(blockers, " and ")]
    : `Nothing blocks this ${report.branch ? "branch" : "port"}: ${clear}`;
  return h(
    isBlocked ? "div.verdict.bad" : "div.verdict.good",
    h("span.sign", { "aria-hidden": "true" }, isBlocked ? "✕" : "✓"),
    h("div", h("h2", headline), [
      h("p", aboutFindings(), report.branch ? aboutFailuresOnBranch() : aboutProgress()),
      h("p", aboutResults()),
    ]),
  );
}

export const pageTitle = report.branch ? `Changes since ${report.branch.base}` : "Ported tests";

export function header() {
  const base = report.branch ? { "Base commit": report.branch.commit.slice(0, 9) } : {};
  const notes = [
    report.unfinished && `The test run is not finished: ${report.unfinished}.`,
    ...report.notes,
  ];
  const facts = Object.entries({ ...base, ...report.facts });
  return [
    h(
      "div.masthead",
      h("h1", pageTitle),
      h(
        "dl",
        facts.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
      ),
    ),
    verdict(),
    ...notes.filter(Boolean).map((note) => h("p.note", withCode(note))),
  ];
}

/** Each tab is a number, what it counts, and the address of its list. */
export function tabs() {
  const tab = (n, noun, address, tail = "") => ({ n, label: plural(n, noun) + tail, address });
  const hasOnlyAccepted = report.findings.length > 0 && blockingCount === 0;
  const common = [
    hasOnlyAccepted
      ? tab(report.findings.length, "accepted finding", { view: "findings" })
      : tab(blockingCount, "blocking finding", BLOCKING),
    failedCount > 0 && tab(failedCount, "failed test", FAILED),
    failedCount === 0 && resultCount > 0 && tab(resultCount, "test result", { view: "results" }),
  ].filter(Boolean);
  if (report.branch) {
    const changes = branchView.items().length;
    return [tab(changes, "change", { view: "branch" }, " on this branch"), ...common];
  }
  const edits = overFiles((file) => file.edits);
  const rewritten = overFiles((file) => file.rewrites.rewritten);
  return [
    ...common,
    tab(edits, "hand edit", { view: "edits" }),
    tab(rewritten, "reference", { view: "rules", state: "rewritten" }, " rewritten by rules"),
    tab(report.files.length, "file", { view: "files" }),
  ];
}

/** Where the page opens if the address names no view. */
export function homeAddress() {
  if (report.branch) return { view: "branch" };
  if (blockingCount) return BLOCKING;
  return failedCount ? FAILED : { view: "files" };
}
