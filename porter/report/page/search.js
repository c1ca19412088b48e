// Decides whether an item has a word of the filter: in its text, or as its line or its test id.

const IN_WORKSPACE = /^(.*\/)?(generated|upstream_tests|patches)\/|(\.manual)?\.diff$/g;
const PLACE = /^(?<file>[^:]+\.\w+):(?<line>\d+):?$/;
const TEST_ID = /^(?<file>[^:]+\.py)?(::)?(?<test>.+)$/;

function textOf(view, item) {
  item.searchText ??= view.words(item).join("\n").toLowerCase();
  return item.searchText;
}

/** A finding is at one line. Any other item is at each ported line that it shows. */
function isAt({ finding, line, spans = [] }, wanted) {
  const shows = ([, first, before, after]) =>
    first <= wanted && wanted < first + (after ?? before).length;
  return line === wanted || (!finding && spans.some(shows));
}

/** The harness adds to both names: `TestA::test_b` runs as `TestANPU::test_b_npu_float32`. */
function runsAs(test, id) {
  const [names, running] = [test.toLowerCase().split("::"), id.split("::")];
  const added = running.at(-1).slice(names.at(-1).length);
  const isLonger = names.every((name, at) => running[at]?.startsWith(name));
  return names.length === running.length && isLonger && /^($|[_[])/.test(added);
}

/** A test for items, from one word of the filter in lower case. */
export function having(view, typed) {
  const word = typed.replace(IN_WORKSPACE, "") || typed;
  const isIn = (item, file = "") => item.file.toLowerCase().includes(file);
  const place = word.match(PLACE)?.groups;
  if (place) {
    const printed = `${place.file}:${place.line}\n`;
    const isThere = (item) => view.listsFiles || isAt(item, Number(place.line));
    return (item) =>
      (isIn(item, place.file) && isThere(item)) || `${textOf(view, item)}\n`.includes(printed);
  }
  // There are too many lines to keep a copy of each in lower case.
  const pattern = new RegExp(word.replace(/\W/g, "\\$&"), "i");
  const inLine = (line) => pattern.test(line);
  const inSpan = (span) => span[2].some(inLine) || span[3]?.some(inLine);
  const isPrinted = (item) =>
    textOf(view, item).includes(word) || (view.searchesAllLines && item.spans.some(inSpan));
  if (!word.includes("::")) return isPrinted;
  const { file, test } = word.match(TEST_ID).groups;
  const isTest = (item) => (view.listsFiles ? file : item.test && runsAs(item.test, test));
  return (item) => isPrinted(item) || (isIn(item, file) && isTest(item));
}
