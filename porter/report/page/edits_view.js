// What did people change after the rules, and why? The hand edits by file.

import { caption, changedLines, codeBox, lines } from "./code.js";
import { block } from "./data.js";
import { count, h, path } from "./dom.js";
import { fold, paged } from "./folds.js";

export const EDIT_SIDES = ["Before the hand edit", "After the hand edit"];

export const editCaption = ({ test, reason }, ...more) =>
  caption(h("code", test || "module level"), " ", h("q", reason), more);

/** Neighbouring edits with one test and one reason share a caption. */
export function editBox(edits) {
  const runs = [];
  for (const edit of edits) {
    const last = runs.at(-1);
    if (last?.test === edit.test && last.reason === edit.reason) last.spans.push(...edit.spans);
    else runs.push({ ...edit, spans: [...edit.spans] });
  }
  return codeBox(
    EDIT_SIDES,
    paged(runs, (run) => [editCaption(run), ...lines(run.spans)]),
  );
}

function drawEdits(items) {
  const files = [...Map.groupBy(items, (edit) => edit.file)];
  const draw = ([file, own]) => {
    const reasons = [...new Set(own.map((edit) => edit.reason))].join("; ");
    const title = h("span.grow", path(file), h("span.cause.clipped", reasons));
    const summary = [title, count(own.length, "hand edit")];
    return fold(file, summary, () => editBox(own), items.length <= 10);
  };
  return h("div.card", paged(files, draw));
}

export const editsView = {
  name: "edits",
  title: "Hand edits",
  noun: "hand edit",
  searchHint: "file, line, test, reason or code",
  items: () => block("edits"),
  words: (edit) => [`${edit.file}::${edit.test}`, edit.reason, ...changedLines(edit.spans)],
  facets: [],
  draw: drawEdits,
};
