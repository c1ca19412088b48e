// What does a rule do to the tree? All that the rules did, with like rewrites in one group.

import { link } from "./address.js";
import { caption, codeBox, lines } from "./code.js";
import { block, labels, largestFirst, lookUp, meanings, once } from "./data.js";
import { badge, capitalized, counted, factList, h, path, withCode } from "./dom.js";
import { fold, paged } from "./folds.js";

export const REWRITE_NOUNS = {
  rewritten: "rewritten reference",
  kept: "kept reference",
  reported: "reported reference",
  skipped: "skipped test",
  other: "other change",
};

const ACTIONS = { ...labels.references, skipped: "test skipped", other: "other change" };

export function rewritesOf(file) {
  const rows = lookUp(block("rewrites"), file) ?? [];
  return rows.map(([rule, state, text, result, test, spans, edited]) => {
    const group = `${rule}:${state}:${text}${result && `:${result}`}`;
    return { file, rule, state, text, result, test, spans, edited, group, searchText: null };
  });
}

const leavesTheLine = ({ state }) => state === "kept" || state === "reported";

/** The places of one group. Several references on one line are shown once. */
function places(items) {
  const single = items.every((item) => leavesTheLine(item) && !item.edited);
  const onLines = Map.groupBy(items, ({ file, spans }) => `${file}:${spans.map(([old]) => old)}`);
  const draw = (same) => {
    const { file, test, spans, edited } = same[0];
    return [
      caption(
        link({ view: "files", file, open: [file] }, path(file)),
        test && [" ", h("code.soft", test)],
        same.length > 1 && [" ", badge("quiet", `${same.length} here`)],
        edited && [" ", badge("hand", "then edited by hand")],
      ),
      ...lines(spans, { file, single }),
    ];
  };
  return codeBox(single ? ["Port"] : ["Upstream", "Port"], paged([...onLines.values()], draw));
}

function groupTitle({ state, text, result }) {
  if (state === "skipped") return ["torch_npu lacks ", h("code", text)];
  if (state === "rewritten" && result) {
    return [h("del.word", text), h("span.soft", " → "), h("ins.word", result)];
  }
  const note = state === "rewritten" ? "rewritten with the code around it" : result;
  return [h("code", text || "removed lines"), note && h("span.soft", ` ${note}`)];
}

export function rewriteGroups(items) {
  const draw = ([key, own]) => {
    const { rule, state } = own[0];
    const files = counted(new Set(own.map((item) => item.file)).size, "file");
    const summary = [
      h("span.grow", h("span", groupTitle(own[0]))),
      badge("rule", rule),
      h("span.count", `${counted(own.length, REWRITE_NOUNS[state])} in ${files}`),
    ];
    const facts = () =>
      factList([
        [`The rule ${rule}`, withCode(meanings.rules[rule] ?? "")],
        [capitalized(ACTIONS[state]), meanings.actions[state]],
      ]);
    return fold(key, summary, () => [facts(), places(own)]);
  };
  return h(
    "div.card",
    paged(
      largestFirst(items, (item) => item.group),
      draw,
    ),
  );
}

export const rulesView = {
  name: "rules",
  title: "What the rules did",
  noun: "place",
  nounFor: ({ state }) => lookUp(REWRITE_NOUNS, state),
  searchHint: "file, line, test, cause or code",
  items: once(() => Object.keys(block("rewrites")).flatMap(rewritesOf)),
  words: (item) => [`${item.file}::${item.test}`, item.group],
  searchesAllLines: true,
  facets: [
    {
      key: "state",
      title: "Action",
      labels: ACTIONS,
      meaningOf: (state) => lookUp(meanings.actions, state),
      of: (item) => item.state,
    },
    {
      key: "rule",
      title: "Rule",
      meaningOf: (rule) => lookUp(meanings.rules, rule),
      of: (item) => item.rule,
    },
  ],
  draw: rewriteGroups,
};
