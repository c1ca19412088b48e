// Draws lines of code: the old text beside the new one. Each line number is a link to its line.

import { button, counted, h } from "./dom.js";
import { expand, paged } from "./folds.js";
import { alignLines, canAlign, changedWords } from "./words.js";

const ROWS_A_PAGE = 400;
const NEAR = 4; // rows that are shown on each side of a line in focus

/** A row has `old` and `now`, which are `{ line, text }` or missing. */
function rowsOf([oldStart, newStart, before, after]) {
  const side = (start, lines, at) => (at < 0 ? null : { line: start + at, text: lines[at] });
  const pairs = after ? alignLines(before, after) : before.map((_, at) => [at, at]);
  return pairs.map(([i, j]) => ({
    old: side(oldStart, before, i),
    now: side(newStart, after ?? before, j),
    changed: after !== null,
    isAligned: after !== null && canAlign(before, after),
  }));
}

/** Notes on each row whether lines are left out above it. */
function withGaps(rows) {
  const last = {};
  for (const row of rows) {
    for (const side of ["old", "now"]) {
      if (!row[side]) continue;
      row.followsGap ||= side in last && row[side].line > last[side] + 1;
      last[side] = row[side].line;
    }
  }
  return rows;
}

const indentOf = (text) => text.search(/[^ ]|$/);

/** Moves the indentation that all rows share out of their texts. A narrow window hides it. */
function withoutMargin(rows) {
  const sides = rows.flatMap(({ old, now }) => [old, now]).filter((side) => side?.text.trim());
  const margin = sides.reduce((least, side) => Math.min(least, indentOf(side.text)), 80);
  for (const side of sides) Object.assign(side, { margin, text: side.text.slice(margin) });
  return rows;
}

function cell(row, side, pieces, { marks = [], file = "" }) {
  if (!row[side]) return h(`div.cell.${side}.empty`);
  const { line, margin = 0 } = row[side];
  const isOld = side === "old";
  const name = `${file && `${file}:`}${isOld ? "L" : "R"}${line}`;
  const isMarked = marks[isOld ? 0 : 1] === line;
  const anchor = h("a.number", { href: "#", "data-line": name.toWellFormed() }, String(line));
  anchor.ariaLabel = `Link to line ${line}${isOld ? " on the left" : ""}`;
  // Tab stops only at the lines that matter.
  if (!(row.changed || isMarked)) anchor.tabIndex = -1;
  const tag = row.changed ? { old: "del", now: "ins" }[side] : "span";
  const words = pieces.map(({ text, changed }) => (changed ? h("mark", text) : text));
  const text = h(`${tag}.text`, margin > 0 && h("span.margin", " ".repeat(margin)), words);
  text.style.setProperty("--indent", `${Math.min(margin + indentOf(row[side].text) + 2, 26)}ch`);
  const element = h(`div.cell.${side}`, anchor, text);
  element.classList.toggle("marked", isMarked);
  return element;
}

function drawRow(row, options) {
  const [before, after] =
    row.isAligned && row.old && row.now
      ? changedWords(row.old.text, row.now.text)
      : [[{ text: row.old?.text }], [{ text: row.now?.text }]];
  const element = h(
    row.changed ? "div.row.changed" : "div.row",
    !options.single && cell(row, "old", before, options),
    cell(row, "now", after, options),
  );
  element.classList.toggle("follows-gap", Boolean(row.followsGap));
  return element;
}

/** The rows near the lines in focus. Buttons stand for the others. */
function nearFocus(rows, options) {
  const inFocus = ({ old, now }) =>
    old?.line === options.marks[0] || [options.marks[1], ...options.focus].includes(now?.line);
  const centres = rows.flatMap((row, at) => (inFocus(row) ? [at] : []));
  const runs = [];
  rows.forEach((row, at) => {
    const isNear = centres.length === 0 || centres.some((centre) => Math.abs(centre - at) <= NEAR);
    if (runs.at(-1)?.isNear === isNear) runs.at(-1).rows.push(row);
    else runs.push({ isNear, rows: [row] });
  });
  return runs.map((run) => {
    const draw = () => run.rows.map((row) => drawRow(row, options));
    if (run.isNear || run.rows.length < 2) return draw();
    const label = `Show ${counted(run.rows.length, "more line")}`;
    const more = button("button.more", label, () => expand(more, draw()));
    return more;
  });
}

/**
 * The rows of some spans. `marks` is a line to point at on each side, `focus` is more lines on the
 * right that must show, `file` tells apart the lines of several files, and `single` shows one side.
 */
export function lines(spans, options = {}) {
  const rows = withoutMargin(withGaps(spans.flatMap(rowsOf)));
  if (options.marks?.some(Boolean)) return nearFocus(rows, { focus: [], ...options });
  return paged(rows, (row) => drawRow(row, options), ROWS_A_PAGE);
}

/** The text of the lines that some spans remove or add. */
export function changedLines(spans) {
  return spans.flatMap(([, , before, after]) => (after ? [...before, ...after] : []));
}

/** A box for lines, with a title over each side. */
export function codeBox(titles, ...children) {
  const sides = titles.map((title, at) => h(at || titles.length === 1 ? "b.now" : "b.old", title));
  const box = h("div.code", { tabindex: 0, role: "group", "aria-label": titles.join(" and ") });
  box.classList.toggle("single", titles.length === 1);
  box.append(h("div.lines", h("div.row.sides", sides), children));
  return box;
}

/** A heading between the lines of a box. */
export const caption = (...children) => h("div.caption", h("span", children));
